// Paths are relative to the repository's root, where `lint` runs ESLint.
import js from "@eslint/js";
import globals from "globals";

const htmlSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTML", "setHTMLUnsafe"];

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "always", { null: "ignore" }],
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    files: ["src/app/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": [
        "error",
        ...htmlSinks.map((property) => ({ property, message: "Users' text must stay text." })),
      ],
    },
  },
  {
    files: ["tests/browser/**/*.js"],
    // Tests hand functions to the page, so they see both sets of globals.
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
