import { bun } from './bun.ts';
import { databaseSql } from './database-sql.ts';
import type { Driver } from './driver.ts';
import { gorm } from './gorm.ts';
import { pgx } from './pgx.ts';
import { sqlx } from './sqlx.ts';

export const DRIVERS: readonly Driver[] = [databaseSql, pgx(5), pgx(4), sqlx, gorm, bun];
