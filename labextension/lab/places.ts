import type { Cell, ICellModel } from "@jupyterlab/cells";
import type { NotebookPanel } from "@jupyterlab/notebook";
import { isCell } from "../view/format";
import type { Location } from "../view/report/schema";

export interface Place {
  cell: Cell;
  /** Counted from 1; null if the line has been edited since the report was made. */
  line: number | null;
}

/** Finds the line in a cell's text as it is now. */
export function lineIn(text: string, location: Location): number | null {
  const wanted = location.text.trim();
  if (!wanted) return null;
  const lines = text.split("\n").map((line) => line.trim());
  // IPython does not count blank lines at the top of a cell.
  const inPlace = [location.line, location.line + lines.findIndex(Boolean)].find((line) => lines[line - 1] === wanted);
  const moved = lines.indexOf(wanted);
  return inPlace ?? (moved >= 0 && moved === lines.lastIndexOf(wanted) ? moved + 1 : null);
}

/** A cell that ran before the extension was loaded has no recorded id, so it is found by its text. */
export function findPlace(notebook: NotebookPanel, location: Location, home?: ICellModel): Place | undefined {
  if (!isCell(location) || notebook.isDisposed) return undefined;
  const cells = notebook.content.widgets.filter((cell) => cell.model?.type === "code");
  const placeIn = (cell: Cell) => ({ cell, line: lineIn(cell.model.sharedModel.getSource(), location) });
  const known = cells.find((cell) => cell.model.id === location.cell);
  if (known) return placeIn(known);
  const upToHome = cells.slice(0, cells.findIndex((cell) => cell.model === home) + 1).reverse();
  return [...upToHome, ...cells].map(placeIn).find((place) => place.line !== null);
}

export async function revealPlace(notebook: NotebookPanel, { cell, line }: Place, fallback: number): Promise<void> {
  const { content } = notebook;
  content.deselectAll();
  content.activeCellIndex = content.widgets.indexOf(cell);
  cell.inputHidden = false;
  await content.scrollToCell(cell).catch(() => undefined);
  await cell.ready;
  const editor = cell.editor;
  if (!editor) return;
  const row = Math.max(Math.min(line ?? fallback, editor.lineCount) - 1, 0);
  const position = { line: row, column: Math.max(editor.getLine(row)?.search(/\S/) ?? 0, 0) };
  content.mode = "edit";
  editor.focus();
  editor.setCursorPosition(position);
  editor.revealPosition(position);
}
