package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// The kinds of element that get special care, as DESCRIBE names them.
const (
	kindKeyspace = "keyspace"
	kindType     = "type"
	kindTable    = "table"
	kindIndex    = "index"
	kindView     = "materialized_view"
)

// element is one part of Cassandra's schema.
type element struct{ kind, keyspace, name, statement string }

func (e element) String() string {
	if e.kind == kindKeyspace {
		return e.keyspace
	}
	return e.keyspace + "." + e.name
}

// sourceTable is a table of Cassandra's.
type sourceTable struct {
	keyspace, name, id string
	// target is the table here, and columns are those of it that Cassandra has, in its order.
	target  *schema.Table
	columns []*schema.Column
}

func (t *sourceTable) String() string { return t.keyspace + "." + t.name }

// choose returns the keyspaces and the tables that some names stand for.
func (s *source) choose(ctx context.Context, names []string) (keyspaces []string, tables []*sourceTable, err error) {
	var keyspace, name string
	var id gocql.UUID
	wanted := func(name string) bool {
		return slices.Contains(names, name) || len(names) == 0 && !schema.IsSystemKeyspace(name) && name != "system_cluster_metadata"
	}
	found := map[string]bool{}
	err = s.each(ctx, "SELECT keyspace_name FROM system_schema.keyspaces", nil, []any{&keyspace}, func() {
		if found[keyspace] = !schema.IsSystemKeyspace(keyspace); wanted(keyspace) {
			keyspaces = append(keyspaces, keyspace)
		}
	})
	if err != nil {
		return nil, nil, err
	}
	err = s.each(ctx, "SELECT keyspace_name, table_name, id FROM system_schema.tables", nil, []any{&keyspace, &name, &id}, func() {
		table := &sourceTable{keyspace: keyspace, name: name, id: id.String()}
		if found[table.String()] = found[keyspace]; wanted(keyspace) || slices.Contains(names, table.String()) {
			keyspaces, tables = append(keyspaces, keyspace), append(tables, table)
		}
	})
	if err != nil {
		return nil, nil, err
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !found[name] }); i >= 0 {
		return nil, nil, fmt.Errorf("there is no keyspace or table %q of users in Cassandra: "+
			"write KEYSPACE or KEYSPACE.TABLE, in the case that DESCRIBE shows", names[i])
	}
	slices.Sort(keyspaces)
	slices.SortFunc(tables, func(a, b *sourceTable) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(keyspaces), tables, nil
}

// describe returns a keyspace's elements in an order in which they can be created. Cassandra 3 tells none.
func (s *source) describe(ctx context.Context, keyspace string) (elements []element, err error) {
	e := element{keyspace: keyspace}
	err = s.each(ctx, "DESCRIBE KEYSPACE "+types.QuoteName(keyspace), nil, []any{new(string), &e.kind, &e.name, &e.statement}, func() {
		if quoted, ok := strings.CutPrefix(e.name, `"`); ok && strings.HasSuffix(quoted, `"`) {
			e.name = strings.ReplaceAll(quoted[:len(quoted)-1], `""`, `"`)
		}
		elements = append(elements, e)
	})
	if refusal, ok := errors.AsType[gocql.RequestError](err); ok && refusal.Code() == gocql.ErrCodeSyntax {
		return nil, nil
	}
	return elements, err
}

func (s *source) triggers(ctx context.Context, table *sourceTable) (names []string, err error) {
	var name string
	err = s.each(ctx, "SELECT trigger_name FROM system_schema.triggers WHERE keyspace_name = ? AND table_name = ?",
		[]any{table.keyspace, table.name}, []any{&name}, func() { names = append(names, name) })
	return names, err
}

// match finds Cassandra's columns in the table here, which may have more. It returns why that cannot take the rows, or "".
func (s *source) match(ctx context.Context, table *sourceTable, home *schema.Keyspace) (mismatch string, err error) {
	var name, role, order, typeName string
	var position int
	theirs := map[*schema.Column]bool{}
	err = s.each(ctx, "SELECT column_name, kind, position, clustering_order, type FROM system_schema.columns WHERE keyspace_name = ? AND table_name = ?",
		[]any{table.keyspace, table.name}, []any{&name, &role, &position, &order, &typeName}, func() {
			c := table.target.Column(name)
			if c == nil || c.Role.String() != role || c.Type.String() != typeName ||
				c.IsPrimaryKey() && (c.Position != position || c.Descending != (order == "desc")) {
				mismatch = fmt.Sprintf("the table here lacks the %s column %s %s, or has it in another place or order", role, name, typeName)
			}
			theirs[c] = true
		})
	for _, c := range table.target.Columns {
		if theirs[c] {
			table.columns = append(table.columns, c)
		} else if c.IsPrimaryKey() {
			mismatch = "the table here has another primary key"
		}
	}
	if err != nil || mismatch != "" {
		return mismatch, err
	}
	var fields, fieldTypes []string
	err = s.each(ctx, "SELECT type_name, field_names, field_types FROM system_schema.types WHERE keyspace_name = ?",
		[]any{table.keyspace}, []any{&name, &fields, &fieldTypes}, func() {
			if !slices.ContainsFunc(table.columns, func(c *schema.Column) bool { return c.Type.UsesUDT(table.keyspace, name) }) {
				return
			}
			udt := home.Type(name)
			if !slices.Equal(udt.Fields, fields) || !slices.EqualFunc(udt.Params, fieldTypes, func(t *types.Type, name string) bool { return t.String() == name }) {
				mismatch = "the type " + name + " has other fields here"
			}
		})
	return mismatch, err
}
