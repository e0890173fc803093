export class Cache {
  constructor({ limit = 100, now = Date.now } = {}) {
    this.limit = limit;
    this.now = now;
    this.entries = new Map();
  }

  set(key, value) {
    this.entries.set(key, { value });
    if (this.entries.size > this.limit) {
      this.entries.delete(this.entries.keys().next().value);
    }
  }

  get(key) {
    return this.entries.get(key)?.value;
  }
}
