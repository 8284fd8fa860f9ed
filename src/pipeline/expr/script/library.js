// Makes a script's `C`. `ask` calls the compiled functions, of which the script names those in `compiled`.
(ask, compiled, vars) => {
  const lookup = (path) => (...table) => ({ match: (key, column) => ask(path, table, key, column) });
  const pick = (characters) => characters[Math.floor(Math.random() * characters.length)];
  const bytes = (text) => Array.from(unescape(encodeURIComponent(text)), (byte) => byte.charCodeAt(0));
  const C = {
    vars,
    env: new Proxy({}, { get: (_, name) => ask("C.env", name) }),
    version: "adxflow",
    confVersion: "adxflow",
    Lookup: lookup("C.Lookup"),
    LookupCIDR: lookup("C.LookupCIDR"),
    LookupRegex: lookup("C.LookupRegex"),
    LookupIgnoreCase: lookup("C.LookupIgnoreCase"),
    Encode: {
      hex: (number) => Math.round(Number(number)).toString(16),
    },
    Mask: {
      REDACTED: "REDACTED",
      random: (length = 4) =>
        Array.from({ length }, () => pick("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789")).join(""),
    },
    Misc: {
      zip: (keys, values, into = {}) => Object.assign(into, Object.fromEntries(keys.map((key, at) => [key, values[at]]))),
      uuidv4: () =>
        "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, (mark) => pick(mark === "x" ? "0123456789abcdef" : "89ab")),
    },
    Text: {
      isASCII: (text) => /^[\t\n\r -~]*$/.test(text),
      hashCode: (text) => String(text).split("").reduce((hash, unit) => (hash * 31 + unit.charCodeAt(0)) | 0, 0),
      entropy(text) {
        const [all, counts] = [bytes(text), new Map()];
        all.forEach((byte) => counts.set(byte, (counts.get(byte) ?? 0) + 1));
        return [...counts.values()].reduce((sum, count) => sum - (count / all.length) * Math.log2(count / all.length), 0);
      },
    },
    Time: {
      clamp: (time, earliest, latest, otherwise) =>
        time < earliest ? otherwise ?? earliest : time > latest ? otherwise ?? latest : time,
    },
  };
  for (const path of compiled) {
    const [, group, name] = path.split(".");
    (C[group] ??= {})[name] = (...values) => ask(path, ...values);
  }
  // Cribl's Code function has it for the preview's log.
  globalThis.debug ??= () => {};
  return C;
}
