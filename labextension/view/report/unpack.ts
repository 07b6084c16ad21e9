import { Unzlib } from "fflate";
import * as v from "valibot";
import { cellSchemas, type Span, type Table } from "./schema";

/** Keeps a small, crafted notebook from filling the browser's memory. */
const MOST_UNPACKED_BYTES = 128 * 2 ** 20;
const CHUNK_BYTES = 16_384;

export function checked<Schema extends v.GenericSchema>(schema: Schema, input: unknown): v.InferOutput<Schema> {
  const result = v.safeParse(schema, input, { abortEarly: true });
  if (result.success) return result.output;
  const path = v.getDotPath(result.issues[0]);
  throw new Error(path ? `\`${path}\` is missing or has the wrong type` : "it has the wrong type");
}

export function unpack<Schema extends v.GenericSchema>(schema: Schema, packed: string): v.InferOutput<Schema> {
  const binary = atob(packed);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  const decoder = new TextDecoder();
  let json = "";
  const inflater = new Unzlib((chunk, last) => (json += decoder.decode(chunk, { stream: !last })));
  for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
    inflater.push(bytes.subarray(start, start + CHUNK_BYTES), start + CHUNK_BYTES >= bytes.length);
    if (json.length > MOST_UNPACKED_BYTES) throw new Error("it is too large");
  }
  return checked(schema, JSON.parse(json));
}

/** Reads a table by column. A column that was left out is null in every row. */
export class Columns {
  readonly length: number;

  constructor(private readonly table: Table) {
    const sizes = Object.values(table.columns).map((each) => ("deltas" in each ? each.deltas : each.indexes).length);
    if (sizes.some((size) => size !== table.length)) throw new Error("a table's columns differ in length");
    this.length = sizes.length && table.length;
  }

  counts(name: string): (number | null)[] {
    const column = this.table.columns[name];
    if (!column || !("deltas" in column)) return this.repeating(name, cellSchemas.count);
    let total = 0;
    return column.deltas.map((delta) => (delta === null ? null : (total += delta)));
  }

  texts(name: string): string[] {
    return this.repeating(name, cellSchemas.text).map((text) => text ?? "");
  }

  ranges(name: string) {
    return this.repeating(name, cellSchemas.range);
  }

  spans(): (Span | null)[] {
    const files = this.texts("file");
    return this.counts("line").map((line, row) => (line === null ? null : { file: files[row], line }));
  }

  private repeating<Schema extends v.GenericSchema>(name: string, schema: Schema): (v.InferOutput<Schema> | null)[] {
    const column = this.table.columns[name];
    if (!column || !("values" in column)) return new Array(this.length).fill(null);
    const values = column.values.map((value) => checked(schema, value));
    return column.indexes.map((index) => values[index ?? -1] ?? null);
  }
}

export function reasonOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
