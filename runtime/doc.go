// Package argus is the source of the package that argus fix writes into a module, which gets only
// the declarations that its code reaches. These comments steer that choice, and are left out of it:
//
//	//argus:prune            on a type: write only the methods that are called. Here, an exported
//	                         method counts as called on a variable named l or lock.
//	//argus:keep             on a method of such a type: write it all the same.
//	//argus:with a b         after a line, or one that opens a block: write it only if a or b is written,
//	                         or holds for the module. Locks that can be many need `admit`.
//	//argus:with a else x=y  otherwise write the line with y in place of x.
//
// Each file named pgx.go or *_pgx.go has a twin for pgx v4, which src/support/variants.ts derives.
package argus
