"""Usage: smtp_server.py PORT none|starttls|implicit

Files mail in ./mail. With TLS it uses ./cert.pem and ./key.pem, and wants a login.
"""

import signal
import ssl
import sys

from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Mailbox
from aiosmtpd.smtp import AuthResult


def check_login(server, session, envelope, mechanism, given):
    return AuthResult(success=given == (b"shop", b"pass:word"), handled=False)


port, tls = sys.argv[1:]
options = {}
if tls != "none":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    options = {"authenticator": check_login, "auth_required": True}
    if tls == "starttls":
        options |= {"tls_context": context, "require_starttls": True}
    else:
        options |= {"ssl_context": context, "auth_require_tls": False}
Controller(Mailbox("mail"), "127.0.0.1", int(port), **options).start()
print("listening", flush=True)
signal.pause()
