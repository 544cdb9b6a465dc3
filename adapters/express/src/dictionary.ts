/**
 * Makes V8 keep an object's properties in a hash table ("dictionary mode"), by deleting one and putting it back.
 *
 * Express changes the prototype of each request and response. From then on, V8 builds a new hidden class for every
 * property that is added to them, and never reuses it. The adapter adds twenty. In a hash table they cost little.
 */
export function useDictionaryMode<T extends object>(object: T, name: keyof T): void {
  const property = Object.getOwnPropertyDescriptor(object, name);
  if (property && Reflect.deleteProperty(object, name)) Object.defineProperty(object, name, property);
}
