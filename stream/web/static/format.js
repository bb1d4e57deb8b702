// Numbers and times for people. Times are in UTC, like the intervals.

export const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
export const brief = new Intl.NumberFormat("en", { notation: "compact" }).format;

export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

export function bytes(number) {
  const power = Math.min(Math.floor(Math.log10(Math.max(number, 1)) / 3), 3);
  return `${(number / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB"][power]}`;
}

export function span(seconds) {
  const left = Math.max(Math.round(seconds), 0);
  const [d, h, m] = [left / 86400, (left / 3600) % 24, (left / 60) % 60].map(Math.floor);
  const text = d ? `${d}d ${h}h` : h ? `${h}h ${m}m` : m ? `${m}m ${left % 60}s` : `${left}s`;
  return text.replace(/ 0.$/, "");
}

export const took = (seconds) =>
  seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`;

export const moment = (time) =>
  `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;

/** A function from the place of an interval in a window to its label. */
export function intervalLabels({ window_start: start, interval_seconds: seconds }) {
  const length = seconds % 60 ? 19 : seconds % 86400 ? 16 : 10;
  return (place) => moment(Date.parse(start) + place * seconds * 1000).slice(0, length);
}
