// Usage: node send_to_hec.js URL TOKEN COUNT. Prints the reply to one batch of numbered events.
const { Logger } = require("splunk-logging");

const [url, token, count] = process.argv.slice(2);
const logger = new Logger({ url, token, maxBatchCount: 0 });
logger.error = (error) => console.error(error);
for (let n = 0; n < Number(count); n++) {
  const metadata = { time: 1767225600.5 + n, host: "web-1", sourcetype: "shop" };
  logger.send({ message: { n, text: "café\n☕" }, severity: "warn", metadata });
}
logger.flush((error, _response, body) => console.log(JSON.stringify(error ? String(error) : body)));
