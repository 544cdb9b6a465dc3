// oidc-provider's own memory storage keeps only about 1,000 records, which is too few for a benchmark.
// This one evicts nothing. oidc-provider checks expiry itself.

/** @import { Adapter, AdapterPayload } from "oidc-provider" */

/** @implements {Adapter} */
class Table {
  /** @type {Map<string, AdapterPayload>} */
  records = new Map();
  /** @type {Map<string, string>} */
  idsByUid = new Map();

  /** @type {Adapter["upsert"]} */
  async upsert(id, payload) {
    this.records.set(id, payload);
    if (payload.uid) this.idsByUid.set(payload.uid, id);
  }

  /** @type {Adapter["find"]} */
  async find(id) {
    return this.records.get(id);
  }

  /** @type {Adapter["findByUid"]} */
  async findByUid(uid) {
    return this.records.get(this.idsByUid.get(uid) ?? "");
  }

  async findByUserCode() {
    return undefined;
  }

  /** @type {Adapter["consume"]} */
  async consume(id) {
    const record = this.records.get(id);
    if (record) record.consumed = Math.floor(Date.now() / 1000);
  }

  /** @type {Adapter["destroy"]} */
  async destroy(id) {
    this.records.delete(id);
  }

  /** @type {Adapter["revokeByGrantId"]} */
  async revokeByGrantId(grantId) {
    for (const [id, record] of this.records) {
      if (record.grantId === grantId) this.records.delete(id);
    }
  }
}

/** @type {Map<string, Table>} */
const tables = new Map();

/** @param {string} model such as "Session" or "RefreshToken" */
export function table(model) {
  const found = tables.get(model) ?? new Table();
  tables.set(model, found);
  return found;
}
