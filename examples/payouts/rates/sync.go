// Package rates keeps exchange rates fresh.
package rates

import "database/sql"

// DailySync refreshes the rates, unless another replica is doing so.
func DailySync(db *sql.DB) (ran bool, err error) {
	err = db.QueryRow("SELECT pg_try_advisory_lock(42)").Scan(&ran)
	if err != nil || !ran {
		return false, err
	}
	defer db.Exec("SELECT pg_advisory_unlock(42)")

	_, err = db.Exec("REFRESH MATERIALIZED VIEW rates")
	return true, err
}
