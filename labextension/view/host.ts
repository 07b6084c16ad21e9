import type { IconName } from "./parts/icons";
import type { Location } from "./report/schema";

export interface Action {
  label: string;
  icon: IconName;
  run(): void;
}

/** What the surroundings, JupyterLab or the standalone page, add to the view. */
export interface Host {
  actions: Action[];
  editor?: {
    has(location: Location): boolean;
    /** Unless `insist` is set, an editor that is out of sight is left there. */
    reveal(location: Location, insist: boolean): void;
  };
}
