import { bytes, derivativeWord, rangeText } from "../format";
import { longest } from "../parts/code-list";
import { tokensText } from "../report/detail";
import type { Report } from "../report/report";
import type { LineNumbers, Source, Span } from "../report/schema";

export interface SourceRow {
  /** Null for the gap between two pieces of a long file. */
  span: Span | null;
  tokens: string[];
  numbers: string[];
  /** A row that holds only the numbers of the line above, where they do not fit beside it. */
  isContinuation: boolean;
}

export interface SourceRows {
  rows: SourceRow[];
  /** In characters: the longest line, each column of numbers, and the whole. */
  codeWidth: number;
  columns: number[];
  width: number;
}

export const GUTTER_WIDTH = 7;

/** `room` is the pane's width in characters. */
export function sourceRows(
  { detail, summary }: Report,
  source: Source,
  showNumbers: boolean,
  room: number,
): SourceRows {
  const measured = showNumbers ? detail.stored.lines.filter((line) => line.span.file === source.file) : [];
  const numbers = new Map(measured.map((line) => [line.span.line, numberTexts(line, derivativeWord(summary))]));
  const rows = source.pieces.flatMap((piece, index): SourceRow[] => [
    ...(index ? [{ span: null, tokens: ["c", "⋯"], numbers: [], isContinuation: false }] : []),
    ...piece.tokens.map((tokens, row) => {
      const line = piece.first_line + row;
      return { span: { file: source.file, line }, tokens, numbers: numbers.get(line) ?? [], isContinuation: false };
    }),
  ]);
  const isWritten = (row: SourceRow) => tokensText(row.tokens).trim() !== "";
  const written = rows.slice(Math.max(rows.findIndex(isWritten), 0), rows.findLastIndex(isWritten) + 1);

  const length = (row: SourceRow) => tokensText(row.tokens).length;
  const annotated = written.filter((row) => row.numbers.some(Boolean));
  const codeWidth = longest(annotated, length);
  const columns = [0, 1, 2].map((at) =>
    longest(annotated, (row) => (row.numbers[at] ? row.numbers[at].length + 2 : 0)),
  );
  const beside = GUTTER_WIDTH + codeWidth + columns[0] + columns[1] + columns[2];
  const plain = GUTTER_WIDTH + longest(written, length);
  if (beside <= room) return { rows: written, codeWidth, columns, width: Math.max(beside, plain) };

  const stacked = written.flatMap((row): SourceRow[] => {
    if (!row.numbers.some(Boolean)) return [row];
    const indent = ["", tokensText(row.tokens).match(/^\s{0,8}/)![0]];
    return [
      { ...row, numbers: [] },
      { ...row, tokens: indent, isContinuation: true },
    ];
  });
  return { rows: stacked, codeWidth: 0, columns: [0, 0, 0], width: plain };
}

function numberTexts({ values, adjoints, tape_bytes }: LineNumbers, derivative: string): string[] {
  const texts = [values && rangeText(values), adjoints && rangeText(adjoints), tape_bytes && bytes(tape_bytes)];
  return ["value", derivative, "tape"].map((sign, index) => (texts[index] ? `${sign} ${texts[index]}` : ""));
}
