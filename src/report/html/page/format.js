// Formats times, sizes and counts by the same rules as the Rust code. A test compares the two implementations.

const COUNT_FORMAT = new Intl.NumberFormat("en-US");

/** Like `toFixed`, but rounds an exact tie to an even digit, as Rust does. */
function formatFixed(value, digits) {
  // In binary floating point, the only exact ties are the odd multiples of 2 ** -(digits + 1).
  const isTie = (value * 2 ** (digits + 1)) % 2 === 1;
  return (isTie ? (2 * Math.round((value * 10 ** digits) / 2)) / 10 ** digits : value).toFixed(digits);
}

export function formatCount(count) {
  return COUNT_FORMAT.format(count);
}

export function formatDuration(us) {
  const seconds = Math.round(us / 1e6);
  const padToTwoDigits = (number) => String(Math.floor(number)).padStart(2, "0");
  if (us < 1e3) return `${Math.round(us)} µs`;
  if (us < 999_950) return `${formatFixed(us / 1e3, 1)} ms`;
  if (us < 180e6) return `${formatFixed(us / 1e6, us < 9_995_000 ? 2 : 1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${padToTwoDigits(seconds % 60)} s`;
  return `${Math.floor(seconds / 3600)} h ${padToTwoDigits((seconds / 60) % 60)} min`;
}

export function formatBytes(bytes) {
  if (bytes < 2 ** 20) return `${Math.ceil(bytes / 2 ** 10)} KiB`;
  return bytes < 2 ** 30 ? `${formatFixed(bytes / 2 ** 20, 0)} MiB` : `${formatFixed(bytes / 2 ** 30, 1)} GiB`;
}

export function formatPercent(part, total) {
  return `${formatFixed(total ? (100 * part) / total : 0, 1)}%`;
}

/** Returns a formatter that writes a sign, followed by `format` of the absolute value. */
export function createSignedFormatter(format) {
  return (value) => (value < 0 ? "−" : "+") + format(Math.abs(value));
}

export function formatPlural(count, singular, plural = `${singular}s`) {
  return `${formatCount(count)} ${count === 1 ? singular : plural}`;
}

/** Returns about `targetCount` evenly spaced round times from 0 to `maxUs`. */
export function computeTicks(maxUs, targetCount) {
  const roundSeconds = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 18000, 36000, 180000];
  const stepsUs = [
    ...[1, 10, 100].flatMap((ms) => [ms, 2 * ms, 5 * ms]).map((ms) => ms * 1e3),
    ...roundSeconds.map((seconds) => seconds * 1e6),
  ];
  const stepUs = stepsUs.find((us) => us * targetCount >= maxUs) ?? maxUs / targetCount;
  return Array.from({ length: Math.floor(maxUs / stepUs) + 1 }, (_, index) => index * stepUs);
}

/** Formats a round time without trailing zeros. */
export function formatTick(us) {
  return us
    ? formatDuration(us)
        .replace(/\.0+ /, " ")
        .replace(/ 00 \w+$/, "")
    : "0";
}
