import { place, results, shortened, valueFacts, valueText, verdict } from "./format";
import type { Diagnostic, Summary } from "./report/schema";

const MOST_DIAGNOSTICS = 5;

/** A short text for a bug report. */
export function issueText(summary: Summary): string {
  const setting = [
    summary.language,
    summary.mode && `${summary.mode} mode`,
    summary.engine && `${summary.engine} engine`,
  ];
  const numbers = results(summary).map(([label, value]) =>
    `${label} = ${valueText(value)} ${valueFacts(value)}`.trim(),
  );
  const leftOut = summary.diagnostics.length - MOST_DIAGNOSTICS;
  const blocks = [
    `### ${summary.title && `${code(summary.title)}: `}${verdict(summary)}`,
    ...summary.diagnostics.slice(0, MOST_DIAGNOSTICS).flatMap(diagnosticBlocks),
    leftOut > 0 && `And ${leftOut} more.`,
    numbers.length && fenced(numbers.join("\n")),
    summary.check && `Check: ${prose(summary.check.summary)}`,
    prose([...setting.filter(Boolean), ...summary.versions.map((pair) => pair.join(" "))].join(", ")),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

function diagnosticBlocks(diagnostic: Diagnostic): string[] {
  const { location, instruction, path, help } = diagnostic;
  const evidence = [
    location?.text && `${location.line} | ${location.text.trim()}`,
    instruction && shortened(instruction.trim(), 400),
    path.length > 1 && `calls: ${shortened(path.join(" → "), 400)}`,
    ...diagnostic.details.map(([label, text]) => `${label}: ${shortened(text, 400)}`),
  ].filter(Boolean);
  const where = location ? ` at ${code(place(location))}` : "";
  return [
    `**${diagnostic.severity}** ${code(diagnostic.code)}${where}: ${prose(diagnostic.message)}`,
    evidence.length ? fenced(evidence.join("\n")) : "",
    help && `Suggested fix:\n${prose(help)}`,
  ];
}

/** Escapes markup and mentions outside the spans that are marked as code. */
function prose(text: string): string {
  return text.replace(/^ {4}.*|`[^`\n]+`|[\\`*_<>[\]$@#|~]/gm, (match) => (match.length > 1 ? match : `\\${match}`));
}

function fence(text: string, least: number): string {
  return "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}

function code(text: string): string {
  const ticks = fence(text, 1);
  return [ticks, text.replace(/\s+/g, " "), ticks].join(ticks.length > 1 ? " " : "");
}

function fenced(text: string): string {
  return [fence(text, 3), text, fence(text, 3)].join("\n");
}
