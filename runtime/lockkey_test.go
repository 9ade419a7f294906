package argus

import "testing"

var initialisedKey = LockKey("orders", "processing")

func TestLockKey(t *testing.T) {
	equal(t, "orders:processing", initialisedKey, -4736635737349304978)
	const formula = "SELECT ('x' || left(encode(sha256(convert_to($1, 'UTF8')), 'hex'), 16))::bit(64)::bigint"
	for _, pair := range [][2]string{{"orders", "processing"}, {"größe", "a:b"}, {"", ""}} {
		equal(t, pair[0], LockKey(pair[0], pair[1]), count(t, formula, pair[0]+":"+pair[1]))
	}
}

func TestPinnedKey(t *testing.T) {
	defer func(old []pin) { pins = old }(pins)
	pins = []pin{{"orders", "import", 42}}
	equal(t, "pinned", LockKey("orders", "import"), 42)
	equal(t, "unpinned", LockKey("orders", "processing"), initialisedKey)
}
