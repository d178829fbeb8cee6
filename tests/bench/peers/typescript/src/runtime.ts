// Stands in for Lambda's Node runtime, and does less than it: fetch an event, answer, repeat.

import { Agent, type IncomingHttpHeaders, request } from "node:http";
import type { Context } from "aws-lambda";
import { handler } from "./handler.js";

const api = `http://${process.env.AWS_LAMBDA_RUNTIME_API}/2018-06-01/runtime/invocation`;
const agent = new Agent({ keepAlive: true });

function call(path: string, body?: string): Promise<[IncomingHttpHeaders, string]> {
  return new Promise((resolve, reject) => {
    const method = body === undefined ? "GET" : "POST";
    const sent = request(`${api}/${path}`, { agent, method }, (response) => {
      const chunks: Buffer[] = [];
      response.on("data", (chunk) => chunks.push(chunk));
      response.on("end", () => resolve([response.headers, Buffer.concat(chunks).toString()]));
    });
    sent.on("error", reject).end(body);
  });
}

for (;;) {
  const [headers, event] = await call("next");
  const awsRequestId = String(headers["lambda-runtime-aws-request-id"]);
  const deadline = Number(headers["lambda-runtime-deadline-ms"]);
  process.env._X_AMZN_TRACE_ID = String(headers["lambda-runtime-trace-id"]);
  const context = { awsRequestId, getRemainingTimeInMillis: () => deadline - Date.now() };
  const reply = await handler(JSON.parse(event), context as Context);
  await call(`${awsRequestId}/response`, JSON.stringify(reply));
}
