// Aggregates over arrays of rows.

/** Returns 0 for an empty array, and treats a missing value as 0. */
export function maxBy(rows, getValue) {
  return rows.reduce((max, row) => Math.max(max, getValue(row) ?? 0), 0);
}

export function sumBy(rows, getValue) {
  return rows.reduce((total, row) => total + getValue(row), 0);
}
