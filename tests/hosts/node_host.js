// Runs each SQL argument through a driver, and prints a JSON list of rows or SQLite's error codes.
import { Database } from "node:sqlite";
import BetterDatabase from "better-sqlite3";

const [driver, extension, path, ...statements] = process.argv.slice(2);
const db = driver === "node:sqlite" ? new Database(path, { allowExtension: true }) : new BetterDatabase(path);
db.loadExtension(extension);

function run(statement) {
  if (driver === "node:sqlite") return statement.setReturnArrays(true), statement.all();
  return statement.reader ? statement.raw().all() : (statement.run(), []);
}

const CODES = { 9: "SQLITE_INTERRUPT", 23: "SQLITE_AUTH" };
const outcomes = statements.map((sql) => {
  try {
    return run(db.prepare(sql));
  } catch (error) {
    return CODES[error.errcode] ?? error.code;
  }
});
db.close();
console.log(JSON.stringify(outcomes));
