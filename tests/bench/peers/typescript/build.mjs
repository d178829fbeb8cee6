// Bundles the peer as AWS advises for fast starts: one minified ES module, with the SDK inside.

import { build } from "esbuild";

await build({
  entryPoints: ["src/runtime.ts"],
  outfile: "dist/index.mjs",
  bundle: true,
  minify: true,
  platform: "node",
  target: "node20",
  format: "esm",
  mainFields: ["module", "main"],
  banner: {
    js: 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);',
  },
});
