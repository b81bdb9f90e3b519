package engine

import (
	"context"
	"time"

	"github.com/google/uuid"

	"flotilla/cql/ddl"
	"flotilla/cql/plan"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
)

// schemaChange is CREATE, ALTER, DROP or TRUNCATE. Nothing is checked until it runs, against the latest catalog.
type schemaChange struct {
	tree     syntax.Statement
	keyspace string
}

func newDDL(s scope, tree syntax.Statement) (statement, error) {
	return schemaChange{tree, s.keyspace}, nil
}

func (schemaChange) signature() *Signature { return &Signature{} }

func (s schemaChange) execute(call *Call) {
	engine := call.engine
	env := ddl.Env{
		Keyspace:   s.keyspace,
		Nodes:      map[string]int{},
		NowMicros:  time.Now().UnixMicro(),
		NewUUID:    uuid.New(),
		ViewFilter: plan.ViewFilter,
	}
	for _, member := range engine.topology.Members() {
		env.Nodes[member.Datacenter]++
	}
	call.note("Changing the schema")
	call.background(func(ctx context.Context) (Result, error) {
		var applied ddl.Result
		err := engine.catalog.ChangeSchema(ctx, func(latest *schema.Catalog) (next *schema.Catalog, err error) {
			if applied, err = ddl.Apply(latest, s.tree, env); applied.Catalog == nil {
				return nil, err
			}
			return call.session.user.GrantCreated(latest, applied.Catalog, applied.Event)
		})
		if err != nil || applied.Event == (schema.Event{}) {
			return Result{}, err
		}
		call.Warnings = append(call.Warnings, applied.Warnings...)
		if view := engine.catalog.Schema().Table(applied.Event.Keyspace, applied.Event.Name); view.IsView() && !view.View.Built {
			call.Warnings = append(call.Warnings, "Materialized view "+view.String()+
				" is being built in the background: system.built_views lists it once it has all its rows")
		}
		return Result{Kind: SchemaChanged, Change: applied.Event}, nil
	})
}
