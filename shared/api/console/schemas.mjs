// Writes the API's schemas as types, so that the type check fails when the console and the API part.

import { readFileSync, writeFileSync } from "node:fs";

function typeOf(schema) {
  if (schema.$ref) return schema.$ref.split("/").at(-1);
  if (schema.oneOf) return schema.oneOf.map(typeOf).join(" | ");
  if (schema.allOf) return schema.allOf.map(typeOf).join(" & ");
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.items) return `Array<${typeOf(schema.items)}>`;
  if (schema.properties) {
    const field = ([name, value]) =>
      `${name}${schema.required?.includes(name) ? "" : "?"}: ${typeOf(value)}`;
    return `{ ${Object.entries(schema.properties).map(field).join("; ")} }`;
  }
  return [schema.type ?? "unknown"].flat().join(" | ").replace("integer", "number");
}

const { components } = JSON.parse(readFileSync("../../../docs/openapi.json", "utf8"));
const { schemas } = components;
const types = Object.entries(schemas).map(([name, schema]) => `type ${name} = ${typeOf(schema)};`);
writeFileSync("schemas.d.ts", `declare namespace Api {\n${types.join("\n")}\n}\n`);
