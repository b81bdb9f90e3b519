package differential

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/types"
	"flotilla/tests/differential/wire"
)

// This file names every deliberate difference that the test allows; docs/cql.md gives them to users. Those named
// "may..." would leave the servers with different data, or need an oracle, so the generator stays clear of them.

// cassandraCrashed: an exception inside Cassandra is no answer to copy. Flotilla must not crash likewise.
func cassandraCrashed(answer *wire.Answer) bool {
	const writeFailure = 0x1500
	if answer.Refusal == nil {
		return false
	}
	code := answer.Refusal.Code
	return code == cqlerr.ServerError || code == cqlerr.ReadFailure || code == writeFailure
}

// refusedEarly: Cassandra does not look at the other values of a statement that has an empty IN or range, nor at the TTL
// and the new values of a write whose conditions fail. Flotilla refuses an invalid value wherever it stands.
func refusedEarly(s step, cassandra, flotilla *wire.Answer) bool {
	notApplied := s.action == write && len(cassandra.Rows) > 0 && !types.DecodeBoolean(cassandra.Rows[0][0])
	return s.slipped && (notApplied || s.mayNameNoRows) && cassandra.Refusal == nil &&
		flotilla.Refusal != nil && flotilla.Refusal.Code == cqlerr.Invalid
}

// failedPastLimit: to sort several partitions, Cassandra computes rows that LIMIT then drops, and fails with them.
func failedPastLimit(s step, cassandra, flotilla *wire.Answer) bool {
	return s.sortsAndLimits && flotilla.Refusal == nil && cassandra.Refusal != nil && cassandra.Refusal.Code == cqlerr.FunctionFailure
}

// wrappedRound: time arithmetic that leaves its type's range wraps round in Cassandra, and fails here.
func wrappedRound(cassandra, flotilla *wire.Answer) bool {
	return len(cassandra.Rows) > 0 && flotilla.Refusal != nil && flotilla.Refusal.Code == cqlerr.FunctionFailure &&
		strings.HasSuffix(flotilla.Refusal.Message, "the result is out of its type's range")
}

var (
	nullBeforeChoices = regexp.MustCompile(`IN \((?:[^()]*, )?null, .* ALLOW FILTERING`)
	nullFieldInBound  = regexp.MustCompile(`\) [<>]=? .* [<>]=? \([^()]*null`)
)

// misreadNull: a filter by IN overlooks the choices after a null in Cassandra. And beside a multi-column bound, it takes
// a tuple column's other bound for several columns, and refuses a null field in it.
func misreadNull(s step, cassandra, flotilla *wire.Answer) bool {
	if s.action != read || flotilla.Refusal != nil {
		return false
	}
	if cassandra.Refusal != nil {
		return strings.HasPrefix(cassandra.Refusal.Message, "Invalid null value") && nullFieldInBound.MatchString(s.cql.scripted())
	}
	return len(cassandra.Rows) < len(flotilla.Rows) && nullBeforeChoices.MatchString(s.cql.scripted())
}

// readAlike allows two encodings of one value. The bits of a computed NaN depend on the processor. After ALTER TYPE
// ADD a key can be written with or without a last null field, and which Cassandra keeps depends on its flushes.
// Before Java 19, Cassandra prints some floats with a needless last digit.
func readAlike(t *types.Type, a, b []byte) bool {
	if t != nil && t.IsString() {
		return bytes.Equal(longFloat.ReplaceAllFunc(a, shortestFloat), b)
	}
	if t == nil || t.Validate(a) != nil || t.Validate(b) != nil || t.Literal(a) != t.Literal(b) {
		return false
	}
	return holdsUDT(t) || t.Literal(a) == "NaN"
}

// sameTotal: each range adds up its own rows, so a sum or an average of doubles may round differently at the last bit.
func sameTotal(column wire.Column, a, b []byte) bool {
	if column.Name == "[json]" {
		return sameTotalsInJSON(a, b)
	}
	isTotal := strings.HasPrefix(column.Name, "system.sum(") || strings.HasPrefix(column.Name, "system.avg(")
	gap := types.DecodeInteger(a[:min(8, len(a))]) - types.DecodeInteger(b[:min(8, len(b))])
	return isTotal && column.TypeName == "double" && len(a) == len(b) && (gap == 1 || gap == -1)
}

var totalInJSON = regexp.MustCompile(`("system\.(?:sum|avg)\([^)]*\)": )(-?\d\.\d+(?:E-?\d+)?|-?\d+\.\d+)`)

func sameTotalsInJSON(a, b []byte) bool {
	withoutTotals := func(text []byte) []byte { return totalInJSON.ReplaceAll(text, []byte("$1")) }
	return bytes.Equal(withoutTotals(a), withoutTotals(b)) &&
		slices.EqualFunc(totalInJSON.FindAllSubmatch(a, -1), totalInJSON.FindAllSubmatch(b, -1), func(a, b [][]byte) bool {
			x, _ := strconv.ParseFloat(string(a[2]), 64)
			y, _ := strconv.ParseFloat(string(b[2]), 64)
			return bytes.Equal(a[2], b[2]) || x != y && math.Nextafter(x, y) == y
		})
}

var longFloat = regexp.MustCompile(`\b\d\.\d{7,}E-?\d+`)

func shortestFloat(text []byte) []byte {
	t := types.Double
	if bytes.IndexByte(text, 'E') <= len("1.23456789") {
		t = types.Float
	}
	value, err := t.Parse(string(text))
	if err != nil {
		return text
	}
	return []byte(t.Format(value))
}

func holdsUDT(t *types.Type) bool {
	return t.Kind == types.KindUDT || slices.ContainsFunc(t.Params, holdsUDT)
}

// sameMetadata: Cassandra gives some functions of a timeuuid the type of an internal class, which drivers cannot read.
func sameMetadata(cassandra, flotilla string) bool {
	return cassandra == flotilla || strings.ReplaceAll(cassandra, "org.apache.cassandra.db.marshal.LegacyTimeUUIDType", "timeuuid") == flotilla
}

// toJSON: Cassandra titles toJson and to_json by whichever was first used for the type since it started.
func toJSON(function, column, alias string) *phrase {
	return seq(function, "(", column, ") AS ", alias)
}

// mayIncrement: a deleted counter restarts at zero here, and is undefined in Cassandra.
func (t *table) mayIncrement() bool { return !t.countersDeleted }

// mayUseConditions: a conditional write takes the driver's timestamp here, raised above what it covers, and
// Cassandra's clock there. So tables with conditions have only past timestamps, and WRITETIME is not asked of them.
func (t *table) mayUseConditions() bool { return t.timing != alwaysStamped && !t.counters }

// mayReadRow: under conditions, Cassandra reads only the rows that they name. It takes any other row's lists and
// numbers for null, and so loses a removal or an addition while it reports [applied].
func mayReadRow(style writeStyle, conditionNamesRow bool) bool {
	return !style.underConditions || conditionNamesRow
}

// mayCompareElement: a condition on a map's element compares the values in Cassandra as if they had the key's type.
func mayCompareElement(t *types.Type, byOrder bool) bool {
	if t.Kind != types.KindMap || t.Params[0].Equal(t.Params[1]) {
		return true
	}
	return !byOrder && (t.Params[0].IsString() || t.Params[0].Kind == types.KindBlob)
}

// mayOutliveInsert: once an INSERT has expired, Cassandra hides its row from a SELECT that asks for none of the
// older cells which live on. So an INSERT that expires during the test writes every column, and none is added later.
func mayOutliveInsert(expires bool) bool { return !expires }

// mayTieWithExpired: an expired cell beats one with its timestamp and a longer TTL only once Cassandra has compacted
// it. So cells that expire during the test have timestamps of their own.
func mayTieWithExpired(timestamp int) bool { return timestamp%7 == 0 }

// mayRepeatKey: of a key that a map literal gives twice, Cassandra keeps either value.
func mayRepeatKey(t *types.Type) bool { return t.Kind != types.KindMap }

// mayReuseColumnName: a column added again is a new column here. Cassandra hides the writes to it whose
// timestamps are older than the drop.
func (t *table) mayReuseColumnName() bool { return t.timing == neverStamped }

// mayApply reports whether Cassandra applies a function to a column rightly. A cast goes by its target's name.
func (g *generator) mayApply(function string, c *column) bool {
	t := c.typ
	takes := func(wanted func(value []byte) bool) bool {
		return slices.ContainsFunc(g.pool(t), func(v value) bool { return wanted(v.bytes) })
	}
	fractional := t.Kind == types.KindFloat || t.Kind == types.KindDouble
	switch {
	case c.descending && (t.IsCollection() || function == t.String()):
		return false // It does not recognise the type of a descending column.
	case function == "CONTAINS" && c.static && t.MultiCell():
		return false // It finds elements that were deleted.
	case function == "CONTAINS" && !t.MultiCell() && g.indexing:
		return false // Beside a storage-attached index it finds nothing in a frozen collection.
	case function == "round" && fractional, function == "varint" && (fractional || t.Kind == types.KindDecimal):
		// It goes through an int or a bigint, which clamps or wraps.
		return !takes(func(v []byte) bool {
			number, _ := strconv.ParseFloat(t.Format(v), 64)
			return !(math.Abs(number) < math.MaxInt32)
		})
	case (function == "date" || function == "to_date") && t.Kind == types.KindTimestamp:
		return !takes(func(v []byte) bool { return types.DecodeBigint(v) < 0 }) // It gives the next day before 1970.
	case function == "avg":
		return t.Kind != types.KindDecimal // It rounds to the scale of its input.
	}
	return true
}

// mayCombine: in arithmetic with a decimal, Cassandra rounds a bigint to a double.
func mayCombine(a, b *types.Type) bool {
	rounded := func(a, b *types.Type) bool {
		return a.Kind == types.KindDecimal && (b.Kind == types.KindBigint || b.Kind == types.KindCounter)
	}
	return !rounded(a, b) && !rounded(b, a)
}

// maySelectPart: where an element and a slice of one column start alike, Cassandra loses the slice's other values.
func (g *generator) maySelectPart(c *column) bool { return !slices.Contains(g.partlySelected, c) }

// mayTitleBy: in a column's title, Cassandra prints the fields of a UDT literal in the order of a hash table.
func mayTitleBy(key *types.Type) bool { return !holdsUDT(key) }

// mayBeInvalid: Cassandra judges conditions in the order of a hash table, and finds one invalid only if it gets
// there. So a condition that is invalid for its values must stand alone.
func mayBeInvalid(conditions int, style writeStyle) bool { return conditions == 1 && style.alone }

// mayFilterPartitionKey: where = names a partition, Cassandra lets a token range that is empty wrap round the ring.
func mayFilterPartitionKey(tokenBounds int) bool { return tokenBounds < 2 }

// mayOrderPartitions: Cassandra ignores ORDER BY in SELECT JSON * over several partitions.
func mayOrderPartitions(json, wildcard bool) bool { return !json || !wildcard }

// mayMistake: Cassandra takes a blob of any length for a tinyint or a tuple, and null for the end of a range, so that
// DELETE ... WHERE c > null empties the partition. Flotilla refuses both. A number is a date long before 1582, to
// which Cassandra adds months by the Julian calendar.
func mayMistake(wrong string, t *types.Type, endsRange bool) bool {
	is := func(kinds ...types.Kind) bool { return t == nil || slices.Contains(kinds, t.Kind) } // Null stands for any type.
	switch wrong {
	case "0x01":
		return !is(types.KindTinyint, types.KindTuple)
	case "99999999999999999999": // read as hexadecimal
		return !is(types.KindTuple)
	case "(1, 2)": // likewise, for a field that is a tuple
		return t == nil || !slices.ContainsFunc(t.Params, func(field *types.Type) bool { return field.Kind == types.KindTuple })
	case "7":
		return !is(types.KindDate)
	case "null":
		return !endsRange
	}
	return true
}

// decimalInJSON: Cassandra reads a JSON number through a double, and a string exactly.
func decimalInJSON(digits string) string { return `"` + digits + `"` }

// filteredBesideIndex: an index keeps Cassandra from ORDER BY, from IN on the partition key and from multi-column
// bounds, even under ALLOW FILTERING. Flotilla answers as it did before the index was created.
func filteredBesideIndex(s step, cassandra, flotilla *wire.Answer) bool {
	return s.indexed && cassandra.Refusal != nil && flotilla.Refusal == nil && indexLimit.MatchString(cassandra.Refusal.Message)
}

var indexLimit = regexp.MustCompile(`^ORDER BY with 2ndary indexes|^Select on indexed columns and with IN clause|^Multi-column slice`)

// lossyIndexes: a query that meets a dead row in Cassandra's plain index on a key column deletes its entry, and so hides
// the row if a write with an older timestamp revives it. No answer is excused by this: Cassandra builds these indexes
// anew, and must then agree.
func (t *table) lossyIndexes(query *phrase) (lossy []index) {
	for _, x := range t.indexes {
		if !x.attached && x.column.isKey() && t.timing != neverStamped && strings.Contains(query.scripted(), x.column.name) {
			lossy = append(lossy, x)
		}
	}
	return lossy
}

// mayCompact: where a compaction meets the build of a storage-attached index, Cassandra can spoil the index's files. It
// then fails the build, or reports it done and leaves rows out.
func (g *generator) mayCompact() bool { return !g.indexing }

// mayBeEmpty: a storage-attached index leaves out an empty number, which a filter finds.
func (g *generator) mayBeEmpty() bool { return !g.indexing }

// mayIndex reports whether Cassandra treats an index as Flotilla does.
func mayIndex(x index) bool {
	c := x.column
	holds := func(kind types.Kind) bool {
		return c.typ.Kind == kind || c.typ.MultiCell() && slices.ContainsFunc(c.typ.Params, func(t *types.Type) bool { return t.Kind == kind })
	}
	switch {
	case holds(types.KindVector):
		return false // It then refuses to filter by the column, or takes a collection for a vector.
	case !x.attached:
		// Where two elements have one value, removing either takes the row out of its index.
		return !c.typ.MultiCell() || c.typ.Kind == types.KindSet || x.part == "keys" || x.part == "entries"
	case strings.HasPrefix(c.name, `"`):
		return false // It refuses a column whose name has a space.
	case holdsUDT(c.typ):
		return false // After ALTER TYPE ADD it finds no value that has the new field.
	case c.typ.Kind == types.KindInet:
		return false // It then orders IPv4 addresses among IPv6 ones in another way than a filter does.
	}
	return true
}
