import { type ICellModel, isCodeCellModel } from "@jupyterlab/cells";
import { NotebookActions, type NotebookPanel } from "@jupyterlab/notebook";
import type { IRenderMime } from "@jupyterlab/rendermime";
import { Signal } from "@lumino/signaling";
import { type Mark, setMarks } from "./marks";
import { type CellReport, reportsOf } from "./outputs";
import { findPlace } from "./places";

/** The reports in one notebook: which of them is current, and the marks that they put in its editors. */
export class NotebookReports {
  readonly changed = new Signal<this, void>(this);
  /** A report that a running cell has just produced. */
  readonly arrived = new Signal<this, CellReport>(this);
  current: CellReport | null = null;
  private all: CellReport[] = [];
  private readonly watched = new WeakSet<ICellModel>();
  private readonly running = new WeakSet<ICellModel>();
  private marking = new AbortController();
  private isScheduled = false;
  private hasLoaded = false;

  constructor(readonly notebook: NotebookPanel) {
    notebook.content.activeCellChanged.connect(this.followActiveCell, this);
    NotebookActions.executionScheduled.connect((_, { cell }) => this.running.add(cell.model), this);
    NotebookActions.executed.connect((_, { cell }) => {
      this.running.delete(cell.model);
      this.schedule();
    }, this);
    notebook.disposed.connect(() => {
      this.marking.abort();
      Signal.clearData(this);
    });
    void notebook.context.ready.then(() => {
      if (notebook.isDisposed) return;
      notebook.model?.cells.changed.connect(this.schedule, this);
      this.refresh();
      this.followActiveCell();
      this.hasLoaded = true;
    });
  }

  find(output: IRenderMime.IMimeModel): CellReport | undefined {
    return this.all.find((report) => report.output === output);
  }

  choose(report: CellReport | null): void {
    if (report?.output === this.current?.output) return;
    this.current = report;
    this.changed.emit();
  }

  /** The next report with a problem after the current one, going round. */
  nextFailing(): CellReport | undefined {
    const start = this.all.findIndex((report) => report.output === this.current?.output) + 1;
    const ring = [...this.all.slice(start), ...this.all.slice(0, start)];
    return ring.find(({ opened }) => typeof opened !== "string" && opened.report.summary.status !== "ok");
  }

  /** A cell with no report leaves the last one on show: it may be the cell that the report points into. */
  private followActiveCell(): void {
    const cell = this.notebook.content.activeCell?.model;
    const own = this.all.findLast((report) => report.cell === cell);
    if (own && this.current?.cell !== cell) this.choose(own);
  }

  private schedule(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    setTimeout(() => {
      this.isScheduled = false;
      if (!this.notebook.isDisposed) this.refresh();
    });
  }

  private refresh(): void {
    const cells = [...(this.notebook.model?.cells ?? [])];
    for (const cell of cells) {
      if (!isCodeCellModel(cell) || this.watched.has(cell)) continue;
      this.watched.add(cell);
      cell.outputs.changed.connect(this.schedule, this);
    }
    const known = new Set(this.all.map((report) => report.output));
    this.all = cells.flatMap(reportsOf);
    const fresh = this.all.findLast((report) => !known.has(report.output));
    if (fresh || this.all.length !== known.size) this.mark(cells);
    if (fresh && this.hasLoaded) {
      this.choose(fresh);
      this.arrived.emit(fresh);
    } else if (fresh) {
      this.choose(this.nextFailing() ?? this.all[0]);
    } else if (this.current && !this.find(this.current.output) && !this.running.has(this.current.cell)) {
      // While its cell runs again the old report stays, so that the panel does not flicker.
      this.choose(null);
    }
  }

  private mark(cells: ICellModel[]): void {
    this.marking.abort();
    this.marking = new AbortController();
    const inspections = this.all.flatMap(({ cell, opened }) => (typeof opened === "string" ? [] : [{ cell, opened }]));
    const found = inspections.flatMap(({ cell: home, opened }) =>
      opened.report.summary.diagnostics.flatMap((diagnostic) => {
        const isProblem = diagnostic.severity !== "note" && diagnostic.location;
        const place = isProblem && findPlace(this.notebook, diagnostic.location!, home);
        return place ? [{ cell: place.cell.model, diagnostic, opened }] : [];
      }),
    );
    const apply = () => {
      const marks = new Map<ICellModel, Mark[]>(cells.map((cell) => [cell, []]));
      for (const { cell, diagnostic, opened } of found) {
        marks.get(cell)?.push({ diagnostic, isSelected: opened.selection.diagnostic === diagnostic });
      }
      for (const [cell, own] of marks) setMarks(cell, own);
    };
    for (const { opened } of inspections)
      opened.listen((changed) => changed("diagnostic") && apply(), this.marking.signal);
    apply();
  }
}
