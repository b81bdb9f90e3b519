// Package ddl gives CREATE, ALTER, DROP and TRUNCATE their meaning: it checks a statement against a catalog and
// returns the next catalog. It does no I/O and reads no clock, so a statement that loses a race is simply
// applied again. Committing the result is left to the caller.
package ddl

import (
	"encoding/json"
	"fmt"

	"github.com/google/uuid"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
)

// Env is what a statement depends on, other than the catalog.
type Env struct {
	// Keyspace is the session's, or empty.
	Keyspace string
	// Nodes counts the nodes in each datacenter.
	Nodes map[string]int
	// NowMicros dates a dropped column, and NewUUID names a new table.
	NowMicros int64
	NewUUID   uuid.UUID
	// ViewFilter is plan.ViewFilter, which this package cannot import. Only CREATE MATERIALIZED VIEW calls it.
	ViewFilter func(*schema.Catalog, *schema.Table, []syntax.Relation) (json.RawMessage, error)
}

// Result is what a statement did.
type Result struct {
	// Catalog is nil if there was nothing to do, as after IF NOT EXISTS.
	Catalog *schema.Catalog
	// Event is the answer for the client. It is zero if nothing changed that clients keep, as after TRUNCATE.
	Event    schema.Event
	Warnings []string
}

// Apply carries out one statement. Every error is a *cqlerr.Error.
func Apply(catalog *schema.Catalog, statement syntax.Statement, env Env) (Result, error) {
	c := &change{Env: env, catalog: catalog, delta: catalog.NewDelta()}
	if err := c.run(statement); err != nil {
		return Result{}, err
	}
	if c.delta.IsEmpty() {
		return Result{}, nil
	}
	next, err := catalog.Apply(c.delta)
	if err != nil {
		return Result{}, cqlerr.From(err)
	}
	return Result{Catalog: next, Event: c.event, Warnings: c.warnings}, nil
}

// change gathers the effects of one statement.
type change struct {
	Env
	catalog  *schema.Catalog
	delta    *schema.Delta
	event    schema.Event
	warnings []string
}

func (c *change) run(statement syntax.Statement) error {
	switch s := statement.(type) {
	case *syntax.CreateKeyspace:
		return c.createKeyspace(s)
	case *syntax.AlterKeyspace:
		return c.alterKeyspace(s)
	case *syntax.CreateTable:
		return c.createTable(s)
	case *syntax.AlterTable:
		return c.alterTable(s)
	case *syntax.Truncate:
		return c.truncate(s)
	case *syntax.CreateType:
		return c.createType(s)
	case *syntax.AlterType:
		return c.alterType(s)
	case *syntax.Drop:
		return c.drop(s)
	case *syntax.CreateIndex:
		return c.createIndex(s)
	case *syntax.CreateView:
		return c.createView(s)
	case *syntax.AlterView:
		return c.alterView(s)
	}
	return cqlerr.Invalidf("The statement does not change the schema")
}

func (c *change) drop(s *syntax.Drop) error {
	keyspace, err := c.keyspaceName(s.Name.Keyspace)
	if err != nil {
		return err
	}
	name := schema.Name{Keyspace: keyspace, Name: s.Name.Name}
	switch table := c.catalog.Table(keyspace, name.Name); {
	case s.Object == syntax.KeyspaceObject && c.catalog.Keyspace(keyspace) != nil:
		c.delta.DroppedKeyspaces = []string{keyspace}
		c.announce(schema.Dropped, schema.TargetKeyspace, keyspace, "")
		return nil
	case s.Object == syntax.TableObject && table != nil:
		if err := c.checkDrop(table); err != nil {
			return err
		}
		fallthrough
	case s.Object == syntax.ViewObject && table.IsView():
		c.delta.DroppedTables = []schema.Name{name}
		c.announce(schema.Dropped, schema.TargetTable, keyspace, name.Name)
		return nil
	case s.Object == syntax.TypeObject && c.catalog.Keyspace(keyspace).Type(name.Name) != nil:
		return c.dropType(name)
	case s.Object == syntax.IndexObject:
		return c.dropIndex(name, s.IfExists)
	}
	return missing(s.Object, keyspace, name.Name, s.IfExists)
}

// truncate moves the table to a new id, under which there are no rows.
func (c *change) truncate(s *syntax.Truncate) error {
	keyspace, err := c.keyspaceName(s.Table.Keyspace)
	if err != nil {
		return err
	}
	table := c.catalog.Table(keyspace, s.Table.Name)
	if table == nil {
		return missing(syntax.TableObject, keyspace, s.Table.Name, false)
	}
	if table.IsView() {
		return cqlerr.Invalidf("Cannot TRUNCATE materialized view %s directly: truncate its table %s", table, c.catalog.Base(table))
	}
	emptied := *table
	emptied.ID = 0
	c.delta.PutTable(emptied)
	c.truncateViews(table, c.delta.LastTableID)
	return nil
}

// keyspaceName returns the keyspace that a statement means to change, which need not exist.
func (c *change) keyspaceName(written string) (string, error) {
	if written == "" {
		written = c.Keyspace
	}
	switch {
	case written == "":
		return "", cqlerr.Invalidf("No keyspace has been specified: write keyspace.name, or USE a keyspace first")
	case schema.IsSystemKeyspace(written):
		return "", cqlerr.New(cqlerr.Unauthorized, "%s is a system keyspace, and is not user-modifiable", written)
	}
	return written, nil
}

func (c *change) existingKeyspace(written string) (*schema.Keyspace, error) {
	name, err := c.keyspaceName(written)
	if err != nil {
		return nil, err
	}
	if keyspace := c.catalog.Keyspace(name); keyspace != nil {
		return keyspace, nil
	}
	return nil, missing(syntax.KeyspaceObject, name, "", false)
}

func (c *change) announce(what schema.Change, target schema.Target, keyspace, name string) {
	c.event = schema.Event{Change: what, Target: target, Keyspace: keyspace, Name: name}
}

func (c *change) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

// missing reports that something does not exist, unless the statement said IF EXISTS.
func missing(object syntax.Object, keyspace, name string, ifExists bool) error {
	switch {
	case ifExists:
		return nil
	case object == syntax.KeyspaceObject:
		return cqlerr.Invalidf("keyspace %s does not exist", keyspace)
	}
	return cqlerr.Invalidf("%s %s.%s does not exist", object, keyspace, name)
}
