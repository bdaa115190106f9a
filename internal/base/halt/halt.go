// Package halt ends a long computation from deep inside it. The loops over a heap
// graph would be slower and harder to read if every call in them returned an error.
package halt

import "context"

// A cause is the panic that carries an error up to Catch.
type cause struct{ err error }

// With ends the computation with an error.
func With(err error) { panic(cause{err}) }

// IfDone ends the computation if the context is done. A nil context never is.
func IfDone(ctx context.Context) {
	if ctx != nil && ctx.Err() != nil {
		With(ctx.Err())
	}
}

// Poll is IfDone for step i of a loop. It looks once in 65,536 steps, which take
// a few milliseconds even if each one misses the cache.
func Poll[N ~int | ~uint32 | ~uint64](ctx context.Context, i N) {
	if i&0xffff == 0 {
		IfDone(ctx)
	}
}

// Catch must be deferred where the computation starts. It lets any other panic go on.
func Catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case cause:
		*err = p.err
	default:
		panic(p)
	}
}
