import { Detail, sameSpan } from "./detail";
import { type Diagnostic, type Summary, summarySchema, VERSION } from "./schema";
import { Stage } from "./stage";
import { checked, reasonOf } from "./unpack";

/** A stored report. Its packed parts are opened on first use, so a notebook full of reports loads quickly. */
export class Report {
  readonly summary: Summary;
  readonly mainKey: string;
  private openedDetail?: Detail;
  private readonly openedStages = new Map<string, Stage>();

  /** Throws a message for the user if this version cannot read the report. */
  constructor(readonly stored: unknown) {
    const version = (stored as { version?: unknown } | null)?.version;
    if (typeof version === "number" && version > VERSION) {
      throw new Error(`This report has format ${version}, which is newer than this viewer. Upgrade jupyter_addebug.`);
    }
    try {
      this.summary = checked(summarySchema, stored);
    } catch (error) {
      throw new Error(`This report is damaged: ${reasonOf(error)}. Run its cell again.`);
    }
    const keys = this.summary.stages.map((stage) => stage.key);
    this.mainKey = keys.find((key) => key === "simplified" || key === "log") ?? keys[0] ?? "";
  }

  get detail(): Detail {
    return (this.openedDetail ??= new Detail(this.summary.detail));
  }

  /** The stage that carries activity and that diagnostics point into. */
  get main(): Stage | undefined {
    return this.stage(this.mainKey);
  }

  isOpen(key: string): boolean {
    return this.openedStages.has(key);
  }

  stage(key: string | undefined): Stage | undefined {
    const stored = this.summary.stages.find((stage) => stage.key === key);
    if (stored && !this.openedStages.has(stored.key)) {
      this.openedStages.set(stored.key, new Stage(stored.key, stored.title, stored.content, key === this.mainKey));
    }
    return stored && this.openedStages.get(stored.key);
  }

  /** Gives a diagnostic that only quotes its instruction that instruction's id, if its line has it just once. */
  identifyInstructions(): void {
    for (const diagnostic of this.summary.diagnostics) {
      const { uid, instruction, location } = diagnostic;
      const main = uid === null && instruction ? this.main : undefined;
      const found = [...(main?.notes ?? [])].filter(
        ([row, { span }]) => sameSpan(span, location) && main!.lines[row]?.includes(instruction!.trim()),
      );
      if (found.length === 1) diagnostic.uid = found[0][1].origin;
    }
  }

  /** The failing instruction's row in the main stage. */
  rowOf(diagnostic: Diagnostic): number | undefined {
    return this.main?.rowsFrom(diagnostic.uid)[0];
  }
}
