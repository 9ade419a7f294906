// Package argus has the argus lock-key registry, format 1, in this file. Rename and comment freely;
// `argus fix` keeps your edits.
package argus

type pin struct {
	domain, resource string
	key              int64
}

// pins fixes the value of a key. Changing or dropping a line changes the lock: binaries built
// before and after no longer exclude each other.
var pins = []pin{}
