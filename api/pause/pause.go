// Package pause is time.Sleep for work that a context may end.
package pause

import (
	"context"
	"time"
)

// For waits for the delay, and tells whether ctx is still live.
func For(ctx context.Context, delay time.Duration) bool { return Until(ctx, delay, nil) }

// Until is For, but ends early if wake delivers or is closed.
func Until(ctx context.Context, delay time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(delay):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
