import js from "@eslint/js";
import { defineConfig } from "eslint/config";
// typescript-eslint cannot load TypeScript 7. So package.json installs 6 for it as "typescript", and 7, which is
// `tsc`, as "@typescript/native".
import typescript from "typescript-eslint";

export default defineConfig({ ignores: ["vscode/dist"] }, js.configs.recommended, {
  files: ["**/*.ts"],
  extends: [typescript.configs.strictTypeChecked, typescript.configs.stylisticTypeChecked],
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    "@typescript-eslint/no-floating-promises": [
      "error",
      { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: ["test", "suite"] }] },
    ],
  },
});
