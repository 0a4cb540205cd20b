// node --import loopback.mjs SERVER: the server listens on a free loopback port, and prints its URL.
import net from "node:net";

const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (...args) {
  this.once("listening", () => console.log(`http://127.0.0.1:${this.address().port}${process.env.URL_PATH}`));
  return listen.call(this, 0, "127.0.0.1", args.find((arg) => typeof arg === "function"));
};
process.stdin.on("end", () => process.exit()).resume();
