"""The gateway gives each request to the function that serves it."""

import json
import re
import uuid

from emulator import Emulator
from stack import Stack, new_address, new_event

ORIGIN = "https://shop.example.com"


def test_every_documented_route_is_served(stack: Stack) -> None:
    # With no key, a route that is served refuses the caller, and one that is not is a 404 or a 405.
    statuses = {
        (method, path): stack.call(method.upper(), re.sub(r"{\w+}", "x", path), {})[0]
        for path, operations in stack.get("/openapi.json")["paths"].items()
        for method in operations
    }
    assert statuses.pop(("get", "/health")) == 200
    assert ("post", "/events/test") in statuses
    assert {route: status for route, status in statuses.items() if status != 401} == {}


def test_the_link_in_an_email_unsubscribes(aws: Emulator, stack: Stack) -> None:
    to = {"id": str(uuid.uuid4()), "email": new_address()}
    event = new_event("SaleStarted", to)
    stack.publish(event)
    stack.finished_messages(event, 2)
    [email] = aws.emails_to(to["email"])
    base, token = email["BodyText"].split()[0].split("/unsubscribe/")
    assert base == stack.outputs["ApiUrl"]

    assert stack.call("GET", f"/preferences/{token}", {})[0] == 200
    assert stack.call("POST", f"/unsubscribe/{token}", {}, b"List-Unsubscribe=One-Click")[0] == 200

    later = new_event("SaleStarted", to)
    stack.publish(later)
    statuses = {each["channel"]: each["status"] for each in stack.finished_messages(later, 2)}
    assert statuses == {"email": "skipped", "inbox": "sent"}


def test_a_browser_can_read_an_inbox(stack: Stack) -> None:
    to = {"id": str(uuid.uuid4()), "email": new_address()}
    event = new_event("SaleStarted", to, 12)
    stack.publish(event)
    stack.finished_messages(event, 2)
    _, grant = stack.request(f"/recipients/{to['id']}/inbox-token", {})

    reading = {"Origin": ORIGIN, "Authorization": f"Bearer {grant['token']}"}
    status, headers, text = stack.call("GET", "/inbox", reading)
    assert (status, headers["Access-Control-Allow-Origin"]) == (200, ORIGIN)
    assert "Sale 12" in text


# Ministack's gateway answers every OPTIONS itself. AWS does so only for an API with CORS settings.
def test_a_preflight_is_left_to_the_function(aws: Emulator, stack: Stack) -> None:
    api = aws.client("apigatewayv2").get_api(ApiId=stack.resource("Api"))
    assert not api.get("CorsConfiguration")

    request = stack.payload("admin")
    request["requestContext"]["http"] |= {"method": "OPTIONS", "path": "/inbox"}
    headers = {"origin": ORIGIN, "access-control-request-method": "GET"}
    answer = stack.invoke("admin", request | {"rawPath": "/inbox", "headers": headers})
    assert (answer["statusCode"], answer["headers"]["access-control-allow-origin"]) == (204, ORIGIN)


def test_a_console_session_needs_its_cookie_and_its_token(stack: Stack) -> None:
    status, headers, _ = stack.call("GET", "/console", {})
    assert (status, headers.get_content_type()) == (200, "text/html")
    signing_in = {"Authorization": f"Bearer {stack.key}"}
    status, headers, text = stack.call("POST", "/console/session", signing_in)
    assert status == 200, text
    cookie, *terms = headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Strict"} <= set(terms)
    jar, token = {"Cookie": f"theme=dark; {cookie}"}, {"X-CSRF-Token": json.loads(text)["csrf"]}

    # One route of each function.
    event = json.dumps(new_event("OrderShipped", {"email": new_address()})).encode()
    for method, path, body, success in [
        ("GET", "/jobs", None, 200),
        ("POST", "/events", event, 202),
    ]:
        tries = [token, jar, jar | {"X-CSRF-Token": "0" * 32}, jar | token]
        plain = {"Content-Type": "application/json"}
        statuses = [stack.call(method, path, plain | each, body)[0] for each in tries]
        assert statuses == [401, 403, 403, success], path

    # AWS's gateway takes cookies out of the headers and lists them apart. Ministack's does not.
    request = stack.payload("admin") | {"headers": token, "cookies": ["theme=dark", cookie]}
    assert stack.invoke("admin", request)["statusCode"] == 200

    status, headers, _ = stack.call("DELETE", "/console/session", jar | token)
    assert (status, "Max-Age=0" in headers["Set-Cookie"]) == (204, True)


def test_an_example_can_be_previewed(stack: Stack) -> None:
    [preview] = stack.get("/previews?source=orders&type=OrderShipped&example=usual")
    assert (preview["channel"], preview["subject"]) == ("email", "Order 42 has shipped")
