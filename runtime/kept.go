package argus

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"reflect"
	"sync"
)

// A KeptLock is a lock that one function has taken and another releases.
//
//argus:prune
type KeptLock struct{ *lockTx }

var (
	keeping sync.Mutex
	kept    = map[string][]*lockTx{} // Shared locks have several holders.
)

// Kept hands over the lock last acquired on db after KeepAs(key...). If there is none, releasing
// the result does nothing. Keys compare by printed value, so an int matches an int64.
func Kept(db any, key ...any) KeptLock {
	name := keptName(db, key)
	keeping.Lock()
	defer keeping.Unlock()
	if len(kept[name]) == 0 {
		return KeptLock{&lockTx{}}
	}
	l := kept[name][len(kept[name])-1]
	unkeep(name, l)
	return KeptLock{l}
}

func (l *lockTx) keepAs(db any, key []any) {
	name := keptName(db, key)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.onHold = func(s *session) {
		keeping.Lock()
		defer keeping.Unlock()
		kept[name] = append(kept[name], l)
		s.after = append(s.after, func() {
			keeping.Lock()
			defer keeping.Unlock()
			unkeep(name, l)
		})
	}
}

func unkeep(name string, l *lockTx) {
	holders := kept[name]
	delete(kept, name)
	for _, other := range holders {
		if other != l {
			kept[name] = append(kept[name], other)
		}
	}
}

// keptName looks through the handles of gorm, sqlx and bun, several of which can stand for one pool.
func keptName(db any, key []any) string {
	if session, ok := db.(interface{ DB() (*sql.DB, error) }); ok {
		db, _ = session.DB()
	} else if wrapper := reflect.Indirect(reflect.ValueOf(db)); wrapper.Kind() == reflect.Struct {
		if pool := wrapper.FieldByName("DB"); pool.IsValid() && pool.CanInterface() {
			db = pool.Interface()
		}
	}
	name := fmt.Sprintf("%p", db)
	for _, part := range key {
		if plain, err := driver.DefaultParameterConverter.ConvertValue(part); err == nil {
			part = plain
		}
		name += fmt.Sprintf("%q", fmt.Sprint(part))
	}
	return name
}
