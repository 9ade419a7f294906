import { bun } from './bun.ts';
import { databaseSql } from './database-sql.ts';
import type { Driver } from './driver.ts';
import { ent } from './ent.ts';
import { goPg } from './go-pg.ts';
import { goFrame, goFrameTx } from './goframe.ts';
import { gorm } from './gorm.ts';
import { pgx } from './pgx.ts';
import { sqlx } from './sqlx.ts';
import { xorm } from './xorm.ts';

export const DRIVERS: readonly Driver[] = [
  databaseSql,
  pgx(5),
  pgx(4),
  sqlx,
  gorm,
  bun,
  goFrame,
  goFrameTx,
  xorm,
  ent,
  goPg,
];
