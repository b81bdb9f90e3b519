package ddl

import (
	"slices"
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// checkReuse applies Cassandra's rules for taking a dropped column's name. The new column has its own id, so
// they are kept only for migrations to pass or fail alike on both.
func checkReuse(dropped schema.DroppedColumn, column *schema.Column) error {
	switch {
	case !canRead(withoutUDTs(column.Type), dropped.Type):
		return cqlerr.Invalidf("Cannot add a column '%s' of type %s, incompatible with previously dropped column '%[1]s' of type %[3]s: "+
			"choose another name", column.Name, column.Type, dropped.Type)
	case column.Role != dropped.Role:
		return cqlerr.Invalidf("Cannot re-add previously dropped column '%s' of kind %s, incompatible with previous kind %s",
			column.Name, strings.ToUpper(column.Role.String()), strings.ToUpper(dropped.Role.String()))
	case column.Type.Kind == types.KindCounter:
		return cqlerr.Invalidf("Cannot re-add previously dropped counter column %s: choose another name", column.Name)
	}
	return nil
}

// readableAs lists for each kind the others whose stored values it could read.
var readableAs = map[types.Kind][]types.Kind{
	types.KindText:      {types.KindASCII},
	types.KindBigint:    {types.KindTimestamp},
	types.KindTimestamp: {types.KindBigint},
	types.KindUUID:      {types.KindTimeUUID},
	types.KindBlob: {
		types.KindASCII, types.KindText, types.KindVarint, types.KindDecimal, types.KindInet, types.KindDate, types.KindTime,
		types.KindSmallint, types.KindTinyint, types.KindDuration, types.KindList, types.KindSet, types.KindMap, types.KindTuple,
	},
}

func canRead(t, old *types.Type) bool {
	if t.MultiCell() != old.MultiCell() {
		return false
	}
	if t.Kind != old.Kind {
		return slices.Contains(readableAs[t.Kind], old.Kind)
	}
	return t.Dimension == old.Dimension && len(t.Params) >= len(old.Params) &&
		slices.EqualFunc(t.Params[:len(old.Params)], old.Params, canRead)
}

// withoutUDTs writes each user-defined type as a tuple, so that a dropped column keeps no type from being dropped.
func withoutUDTs(t *types.Type) *types.Type {
	plain := *t
	plain.Params = nil
	for _, param := range t.Params {
		plain.Params = append(plain.Params, withoutUDTs(param))
	}
	if t.Kind == types.KindUDT {
		return types.TupleOf(plain.Params...)
	}
	return &plain
}
