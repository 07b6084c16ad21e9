import { download } from "../view/parts/transfer";
import type { Report } from "../view/report/report";

/** Saves the same page as Python's `save_html`, with no kernel. */
export async function exportPage(report: Report): Promise<void> {
  const { default: template } = await import("./page-template");
  const data = JSON.stringify([report.stored]).replaceAll("<", "\\u003c");
  const name = /^\w+/.exec(report.summary.title)?.[0] ?? "report";
  download(
    `${name}.addebug.html`,
    template.replace("<!--reports-->", () => data),
    "text/html",
  );
}
