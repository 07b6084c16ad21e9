import { type ICellModel, isCodeCellModel } from "@jupyterlab/cells";
import type { IRenderMime } from "@jupyterlab/rendermime";
import { type Opened, openReport } from "../view/inspection";
import { MIME_TYPE } from "../view/report/schema";

export interface CellReport {
  cell: ICellModel;
  output: IRenderMime.IMimeModel;
  opened: Opened;
}

/** One inspection for each output, so that the output, the panel and the editor share a selection. */
const openedOutputs = new WeakMap<IRenderMime.IMimeModel, Opened | null>();

export function reportIn(output: IRenderMime.IMimeModel): Opened | null {
  if (!openedOutputs.has(output)) {
    const stored = output.data[MIME_TYPE];
    openedOutputs.set(output, stored === undefined ? null : openReport(stored));
  }
  return openedOutputs.get(output)!;
}

export function reportsOf(cell: ICellModel | undefined): CellReport[] {
  if (!cell || !isCodeCellModel(cell)) return [];
  return Array.from({ length: cell.outputs.length }, (_, index) => cell.outputs.get(index)).flatMap((output) => {
    const opened = output.type === "stream" ? null : reportIn(output);
    return opened === null ? [] : [{ cell, output, opened }];
  });
}
