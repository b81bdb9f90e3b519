package importer

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "flotilla/api/flotillav1"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// copySchema creates the keyspaces, types and tables that are missing here. It returns the tables that can take their
// rows, and their indexes and views that are missing.
func (m *importer) copySchema(ctx context.Context) (tables []*sourceTable, derived []element, err error) {
	keyspaces, tables, err := m.source.choose(ctx, m.Names)
	if err != nil {
		return nil, nil, err
	}
	catalog, err := m.catalog(ctx)
	if err != nil {
		return nil, nil, err
	}
	chosen := func(keyspace, name string) bool {
		return slices.ContainsFunc(tables, func(t *sourceTable) bool { return t.keyspace == keyspace && t.name == name })
	}
	for _, keyspace := range keyspaces {
		elements, err := m.source.describe(ctx, keyspace)
		if err != nil {
			return nil, nil, err
		}
		for _, e := range elements {
			switch base := baseOf(e); {
			case exists(catalog.Keyspace(keyspace), e), base != "" && !chosen(keyspace, base):
			case e.kind == kindIndex || e.kind == kindView:
				derived = append(derived, e)
			case e.kind == kindKeyspace:
				err = m.createKeyspace(ctx, e)
			default:
				err = m.create(ctx, e)
			}
			if err != nil {
				return nil, nil, err
			}
		}
	}
	tables, err = m.matchTables(ctx, tables)
	return tables, derived, err
}

func (m *importer) catalog(ctx context.Context) (*schema.Catalog, error) {
	response, err := m.backup.Catalog(ctx, new(pb.CatalogRequest))
	if err != nil {
		return nil, err
	}
	catalog := schema.Empty()
	return catalog, json.Unmarshal(response.Catalog, catalog)
}

// baseOf returns the table that an element is or belongs to, or "".
func baseOf(e element) string {
	if e.kind == kindTable {
		return e.name
	}
	switch tree, _ := syntax.Parse(e.statement); tree := tree.(type) {
	case *syntax.CreateIndex:
		return tree.Table.Name
	case *syntax.CreateView:
		return tree.Table.Name
	}
	return ""
}

func exists(keyspace *schema.Keyspace, e element) bool {
	switch e.kind {
	case kindKeyspace:
		return keyspace != nil
	case kindType:
		return keyspace.Type(e.name) != nil
	case kindTable, kindView:
		return keyspace.Table(e.name) != nil
	case kindIndex:
		_, index := keyspace.Index(e.name)
		return index != nil
	}
	return false
}

// execute returns the cluster's reason, if it refuses the statement itself.
func (m *importer) execute(ctx context.Context, statement string) (refusal string, err error) {
	_, err = pb.NewQueryServiceClient(m.Target).Execute(ctx, &pb.ExecuteRequest{Cql: statement})
	if status.Code(err) == codes.InvalidArgument {
		return status.Convert(err).Message(), nil
	}
	return "", err
}

func (m *importer) create(ctx context.Context, e element) error {
	refusal, err := m.execute(ctx, e.statement)
	if refusal != "" {
		m.leaveOut(e.kind, e.String(), refusal)
	}
	return err
}

func (m *importer) leaveOut(kind, name, reason string) {
	if kind = strings.ReplaceAll(kind, "_", " "); !slices.ContainsFunc(m.report.LeftOut, func(l LeftOut) bool { return l.Kind == kind && l.Name == name }) {
		m.report.LeftOut = append(m.report.LeftOut, LeftOut{kind, name, reason})
	}
}

// createKeyspace changes a replication that names other datacenters, or more replicas than a range has.
func (m *importer) createKeyspace(ctx context.Context, e element) error {
	refusal, err := m.execute(ctx, e.statement)
	for _, strategy := range []string{"NetworkTopologyStrategy", "SimpleStrategy"} {
		if refusal == "" {
			break
		}
		replication := "{'class': '" + strategy + "', 'replication_factor': 3}"
		if refusal, err = m.execute(ctx, "CREATE KEYSPACE "+types.QuoteName(e.keyspace)+" WITH replication = "+replication); refusal == "" && err == nil {
			m.note("Keyspace %s has the replication %s, as Cassandra's does not suit this cluster.", e, replication)
		}
	}
	if refusal != "" {
		m.leaveOut(e.kind, e.String(), refusal)
	}
	return err
}

func (m *importer) matchTables(ctx context.Context, tables []*sourceTable) (matched []*sourceTable, _ error) {
	catalog, err := m.catalog(ctx)
	if err != nil {
		return nil, err
	}
	for _, table := range tables {
		mismatch := "it does not exist here, and this Cassandra has no DESCRIBE"
		if table.target = catalog.Table(table.keyspace, table.name); table.target.IsView() {
			mismatch = "it is a view here"
		} else if table.target != nil {
			if mismatch, err = m.source.match(ctx, table, catalog.Keyspace(table.keyspace)); err != nil {
				return nil, err
			}
		}
		if mismatch != "" {
			m.leaveOut(kindTable, table.String(), mismatch)
			continue
		}
		triggers, err := m.source.triggers(ctx, table)
		if err != nil {
			return nil, err
		}
		for _, name := range triggers {
			m.leaveOut("trigger", table.String()+"."+name, "Flotilla runs no Java")
		}
		matched = append(matched, table)
	}
	return matched, nil
}
