import { fileName, plural } from "./format";
import { CodeList, longest } from "./parts/code-list";
import { h, replace } from "./parts/dom";
import type { Context, Section } from "./parts/section";
import { copyButton } from "./parts/transfer";

const LONGEST_LINE = 2000;

/** What the program printed, or the log that was explained, opened where it mentions the selected line. */
export function drawOutput(section: Section, { inspection, until }: Context): void {
  const { summary, detail } = inspection.report;
  const { output, output_left_out } = detail.stored;
  const lines = output.trimEnd().split("\n");
  if (output_left_out) lines.push(`… ${plural(output_left_out, "more character")} not kept`);
  const mentionsSelection = (line: string) => {
    const { span } = inspection.selection;
    const mention = span && `${fileName({ file: span.file, label: "" })}:${span.line}`;
    return !!mention && line.split(mention).some((rest, index) => index > 0 && !/^\d/.test(rest));
  };
  const list = new CodeList<string>(
    {
      label: "Output lines",
      draw: (line) => h("div", "ad-plain", line.slice(0, LONGEST_LINE)),
      marks: (line) => ({ "ad-linked": mentionsSelection(line) }),
      isSelectable: () => true,
      select: () => undefined,
      hover: () => undefined,
    },
    until,
  );
  list.setRows(
    lines,
    Math.min(
      longest(lines, (line) => line.length),
      LONGEST_LINE,
    ) + 2,
  );
  section.subtitle.textContent = plural(lines.length, "line");
  section.setTools(copyButton("copy", "Copy this text", () => output));
  replace(section.body, [list.element]);
  section.follow((changed) => changed("span") && (list.seek(mentionsSelection) || list.rewind()));
  section.open(summary.kind !== "log" || !summary.stages.length);
}
