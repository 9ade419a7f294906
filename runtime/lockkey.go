package argus

import (
	"crypto/sha256"
	"encoding/binary"
	"strconv"
	"strings"
)

// LockKey returns the advisory-lock key of a resource: its pin in keys.go, or else the first
// 8 bytes, big-endian and signed, of the SHA-256 of "domain:resource". In SQL, that is
//
//	('x' || left(encode(sha256(convert_to('domain:resource', 'UTF8')), 'hex'), 16))::bit(64)::bigint
func LockKey(domain, resource string) int64 {
	for _, p := range pins {
		if p.domain == domain && p.resource == resource {
			return p.key
		}
	}
	sum := sha256.Sum256([]byte(domain + ":" + resource))
	return int64(binary.BigEndian.Uint64(sum[:8])) // #nosec G115 -- the bits are the key
}

// InlineKeys writes lock keys into a statement, in place of $1, $2 and so on. Bound as arguments,
// they would make the transaction keep a snapshot, for which CREATE INDEX CONCURRENTLY waits.
func InlineKeys(stmt string, keys ...int64) string {
	for i := len(keys); i > 0; i-- {
		stmt = strings.ReplaceAll(stmt, "$"+strconv.Itoa(i), strconv.FormatInt(keys[i-1], 10))
	}
	return stmt
}
