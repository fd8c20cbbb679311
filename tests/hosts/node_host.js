// Runs each SQL argument through better-sqlite3, and prints a JSON list of rows or errors.
const Database = require("better-sqlite3");

const [extension, path, ...statements] = process.argv.slice(2);
const db = new Database(path);
db.loadExtension(extension);
const outcomes = statements.map((sql) => {
  try {
    const statement = db.prepare(sql);
    return statement.reader ? statement.raw().all() : (statement.run(), []);
  } catch (error) {
    return error.code;
  }
});
db.close();
console.log(JSON.stringify(outcomes));
