package node

import (
	"context"
	"errors"

	"flotilla/api/flotillav1"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/view"
	"flotilla/node/viewcheck"
)

// verifyViews compares each view with its table, but for those that are known to lag.
func (n *Node) verifyViews(ctx context.Context) (verdicts []*flotillav1.ViewVerdict) {
	for _, table := range n.Schema().Tables() {
		if !table.IsView() {
			continue
		}
		verdict := &flotillav1.ViewVerdict{Keyspace: table.Keyspace, View: table.Name}
		err := n.verifyView(ctx, table.ID, verdict)
		if errors.Is(err, partition.ErrStaleSchema) {
			verdict.Skipped = "its schema changed meanwhile"
		} else if err != nil {
			verdict.Error = err.Error()
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts
}

func (n *Node) verifyView(ctx context.Context, id schema.TableID, verdict *flotillav1.ViewVerdict) error {
	catalog := n.Schema()
	table := catalog.TableByID(id)
	if table == nil {
		return partition.ErrStaleSchema
	}
	v, err := view.New(table, catalog.Base(table))
	if err != nil {
		return err
	}
	if verdict.Skipped, err = n.viewLag(ctx, catalog.Version, v); err != nil || verdict.Skipped != "" {
		return err
	}
	if verdict.Rows, err = viewcheck.Check(ctx, n, v); errors.Is(err, viewcheck.ErrDiffers) {
		// A large delete may have begun since.
		if verdict.Skipped, _ = n.viewLag(ctx, catalog.Version, v); verdict.Skipped != "" {
			return nil
		}
	}
	return err
}

// viewLag says why a view is behind its table for a while, if it is.
func (n *Node) viewLag(ctx context.Context, version schema.Version, v *view.View) (string, error) {
	switch working, err := n.viewWork(ctx, version); {
	case working[v.Table.ID]:
		return "it is still being built", err
	case working[v.Base.ID]:
		return "a large delete is still on its way to it", err
	default:
		return "", err
	}
}
