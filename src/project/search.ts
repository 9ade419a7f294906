/** Needles this long or longer can be found by sampling. */
const SAMPLED_LENGTH = 11;
const STRIDE = 8;
const TABLE_BITS = 16;

/** Four bytes as a word, with ASCII letters in lower case. */
function gramOf(word: number): number {
  return word | 0x20202020;
}

function slotOf(gram: number): number {
  return Math.imul(gram, 0x9e3779b1) >>> (32 - TABLE_BITS);
}

/**
 * Finds which groups of needles a file holds, in one pass and in any ASCII letter case. Every
 * occurrence of eleven bytes or more covers four bytes that start at a multiple of eight, so only
 * those are read. This is most of the work on a large tree, where `indexOf` takes a pass for each
 * needle and letter case.
 */
export class Searcher {
  private readonly table = new Uint8Array(1 << TABLE_BITS);
  private readonly grams = new Map<number, { needle: number; offset: number }[]>();
  private readonly needles: Buffer[];
  private readonly bits: number[];
  private readonly short: number[] = [];

  /** Needles under eleven bytes match in their own letter case only. */
  constructor(groups: readonly (readonly string[])[]) {
    this.needles = groups.flat().map((needle) => Buffer.from(needle));
    this.bits = groups.flatMap((group, i) => group.map(() => 1 << i));
    for (const [needle, bytes] of this.needles.entries()) {
      if (bytes.length < SAMPLED_LENGTH) this.short.push(needle);
      for (let offset = 0; offset < STRIDE && bytes.length >= SAMPLED_LENGTH; offset++) {
        const gram = gramOf(new Int32Array(Uint8Array.from(bytes.subarray(offset, offset + 4)).buffer)[0] as number);
        this.table[slotOf(gram)] = 1;
        this.grams.set(gram, [...(this.grams.get(gram) ?? []), { needle, offset }]);
      }
    }
  }

  /** A bit for each group with a needle that is found, the lowest for the first group. */
  search(bytes: Buffer): number {
    const { table } = this;
    // Node aligns every buffer that it allocates to eight bytes.
    const words = new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length >> 2);
    let found = 0;
    for (let i = 0; i < words.length; i += STRIDE / 4) {
      const gram = gramOf(words[i] as number);
      if (table[slotOf(gram)] !== 0) found |= this.confirm(bytes, i * 4, gram);
    }
    for (const needle of this.short)
      if (bytes.includes(this.needles[needle] as Buffer)) found |= this.bits[needle] as number;
    return found;
  }

  private confirm(bytes: Buffer, at: number, gram: number): number {
    const candidates = this.grams.get(gram);
    let found = 0;
    for (let c = 0; candidates !== undefined && c < candidates.length; c++) {
      const { needle, offset } = candidates[c] as { needle: number; offset: number };
      const wanted = this.needles[needle] as Buffer;
      const start = at - offset;
      if (start < 0 || start + wanted.length > bytes.length) continue;
      let i = 0;
      while (i < wanted.length && (((bytes[start + i] as number) ^ (wanted[i] as number)) & ~0x20) === 0) i++;
      if (i === wanted.length) found |= this.bits[needle] as number;
    }
    return found;
  }
}
