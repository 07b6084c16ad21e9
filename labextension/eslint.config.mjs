import js from "@eslint/js";
import typescript from "typescript-eslint";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default typescript.config(
  { ignores: ["**/lib/"] },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-restricted-properties": [
        "error",
        ...markupSinks.map((property) => ({ property, message: "A report's text must stay text." })),
      ],
    },
  },
  {
    files: ["**/view/**", "**/page/**"],
    rules: { "no-restricted-imports": ["error", { patterns: ["@jupyterlab/*", "@lumino/*", "**/lab/*"] }] },
  },
);
