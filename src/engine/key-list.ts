import { type ListedKey, listKeys as list } from '../keys/listing/list.ts';
import type { Session } from './session.ts';

export type { ListedKey };

export async function listKeys(session: Session): Promise<ListedKey[]> {
  return (await list(session)).keys;
}
