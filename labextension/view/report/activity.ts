export interface Activity {
  varied: boolean;
  useful: boolean;
  active: boolean;
  estimated: boolean;
  reason: string;
  step: number | null;
}

export function activityOf(flags: number | null, reason: string | null, step: number | null): Activity | null {
  if (flags === null) return null;
  const [varied, useful, estimated] = [1, 2, 4].map((bit) => (flags & bit) !== 0);
  return { varied, useful, active: varied && useful, estimated, reason: reason ?? "", step };
}

export function activityName(activity: Activity): string {
  return (activity.active ? "active" : "constant") + (activity.estimated ? " (estimated)" : "");
}

export function activityGlyph(activity: Activity | null | undefined): string {
  return !activity ? "" : activity.active ? "●" : "○";
}
