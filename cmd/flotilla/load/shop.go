package load

import (
	"fmt"
	"slices"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// An online shop: articles with labels and traits, shelves that list them, and each customer's basket and purchases.
const (
	articleCount = 10_000
	shelfLength  = 20
	// There is a customer for each article, whose basket holds some of basketChoices articles.
	basketChoices = 8
	// Updates add and remove this many labels and traits beside an article's own, so that rows do not grow for ever.
	extraCount = 4
)

var (
	shop = table{
		name:       "articles",
		definition: "(id bigint PRIMARY KEY, title text, price decimal, labels set<text>, traits map<text, text>, ratings list<int>)",
		companions: []string{
			"CREATE TABLE IF NOT EXISTS shelves (shelf bigint, id bigint, title text, price decimal, PRIMARY KEY (shelf, id))",
			"CREATE TABLE IF NOT EXISTS baskets (customer bigint, id bigint, amount int, PRIMARY KEY (customer, id))",
			`CREATE TABLE IF NOT EXISTS purchases (customer bigint, at timeuuid, total decimal, lines frozen<map<bigint, int>>,
				PRIMARY KEY (customer, at)) WITH CLUSTERING ORDER BY (at DESC)`,
		},
		rows: articleCount, scalable: true, fill: stockArticle,
	}
	extras = [extraCount]string{"new", "reduced", "seasonal", "scarce"}

	shopWorkloads = []Workload{
		{Name: "shop", About: "75% views of articles, shelves, baskets and purchases; 20% basket changes; 5% checkouts",
			table: shop, consistency: gocql.Quorum, operation: mix(
				share{40, viewArticle}, share{20, viewShelf}, share{10, viewBasket}, share{5, viewPurchases},
				share{15, addToBasket}, share{5, takeFromBasket}, share{5, checkOut})},
		{Name: "collection-write", About: "Changes a set and a map in a row, and replaces its list", table: shop,
			consistency: gocql.Quorum, operation: mix(share{100, relabelArticle}), verify: verifyArticles},
		{Name: "collection-read", About: "Reads a row with a set, a map and a list", table: shop,
			consistency: gocql.Quorum, operation: mix(share{100, viewArticle})},
	}
)

func titleOf(id int64) string { return fmt.Sprint("Article number ", id) }
func priceOf(id int64) cents  { return cents(500 + scramble(uint64(id))%20_000) }
func makerOf(id int64) string { return symbols[id%symbolCount] }

func ratingsOf(id int64) []int { return []int{int(id%5) + 1, 4, 5, int(id%3) + 1} }

func (w *worker) anyArticle() int64 { return w.random.Int64N(w.scaled(articleCount)) }

func stockArticle(w *worker, id int64) (bool, error) {
	err := w.query("INSERT INTO articles (id, title, price, labels, traits, ratings) VALUES (?, ?, ?, ?, ?, ?)", id, titleOf(id), priceOf(id),
		[]string{makerOf(id), "boxed", "returnable"}, map[string]string{"maker": makerOf(id), "colour": "grey", "weight": "2 kg"}, ratingsOf(id)).Exec()
	if err != nil {
		return true, err
	}
	return true, w.query("INSERT INTO shelves (shelf, id, title, price) VALUES (?, ?, ?, ?)", id/shelfLength, id, titleOf(id), priceOf(id)).Exec()
}

func viewArticle(w *worker, _ int64) error {
	var (
		id      = w.anyArticle()
		title   string
		price   cents
		labels  []string
		traits  map[string]string
		ratings []int
	)
	if err := w.query("SELECT title, price, labels, traits, ratings FROM articles WHERE id = ?", id).Scan(&title, &price, &labels, &traits, &ratings); err != nil {
		return found(err, "article", id)
	}
	if title != titleOf(id) || price != priceOf(id) || !slices.Contains(labels, makerOf(id)) || traits["maker"] != makerOf(id) || !slices.Equal(ratings, ratingsOf(id)) {
		return wrongAnswer("article %d is %q, %d, %v, %v, %v", id, title, price, labels, traits, ratings)
	}
	return nil
}

func verifyArticles(w *worker, table *progress) error {
	return sample(w, table, func(n int64) error { return viewArticle(w, n) })
}

func relabelArticle(w *worker, n int64) error {
	const statement = "UPDATE articles SET labels = labels + ?, labels = labels - ?, traits[?] = ?, ratings = ? WHERE id = ?"
	id, added, removed := w.anyArticle(), extras[n%extraCount], extras[(n+1)%extraCount]
	return w.query(statement, []string{added}, []string{removed}, added, removed, ratingsOf(id), id).Exec()
}

func viewShelf(w *worker, _ int64) error {
	var id int64
	var price cents
	first := w.anyArticle() / shelfLength * shelfLength
	query := w.query("SELECT id, title, price FROM shelves WHERE shelf = ?", first/shelfLength)
	return expectRows(query, int(min(shelfLength, w.scaled(articleCount)-first)), []any{&id, &w.value, &price}, func(i int) error {
		if id != first+int64(i) || price != priceOf(id) {
			return wrongAnswer("place %d on the shelf of article %d has article %d, at %d", i, first, id, price)
		}
		return nil
	})
}

// amountOf is how many of an article a customer takes, if any.
func amountOf(customer, id int64) int { return int(1 + (customer+id)%3) }

func addToBasket(w *worker, _ int64) error {
	customer, id := w.anyArticle(), w.random.Int64N(basketChoices)
	return w.query("UPDATE baskets SET amount = ? WHERE customer = ? AND id = ?", amountOf(customer, id), customer, id).Exec()
}

func takeFromBasket(w *worker, _ int64) error {
	return w.query("DELETE FROM baskets WHERE customer = ? AND id = ?", w.anyArticle(), w.random.Int64N(basketChoices)).Exec()
}

func (w *worker) basket(customer int64) (lines map[int64]int, err error) {
	var id int64
	var amount int
	lines = map[int64]int{}
	_, err = eachRow(w.query("SELECT id, amount FROM baskets WHERE customer = ?", customer), []any{&id, &amount}, func(int) error {
		if lines[id] = amount; amount != amountOf(customer, id) {
			return wrongAnswer("customer %d has %d of article %d", customer, amount, id)
		}
		return nil
	})
	return lines, err
}

func viewBasket(w *worker, _ int64) error {
	_, err := w.basket(w.anyArticle())
	return err
}

// totalOf keeps within what cents can hold.
func totalOf(lines map[int64]int) cents {
	total := cents(500)
	for id, amount := range lines {
		total += priceOf(id) / 32 * cents(amount)
	}
	return total
}

// checkOut turns a basket into a purchase, in one logged batch.
func checkOut(w *worker, _ int64) error {
	customer := w.anyArticle()
	lines, err := w.basket(customer)
	if err != nil {
		return err
	}
	return w.session.Batch(gocql.LoggedBatch).Consistency(w.consistency).
		Query("INSERT INTO purchases (customer, at, total, lines) VALUES (?, now(), ?, ?)", customer, totalOf(lines), lines).
		Query("DELETE FROM baskets WHERE customer = ?", customer).Exec()
}

func viewPurchases(w *worker, _ int64) error {
	var total cents
	var lines map[int64]int
	query := w.query("SELECT total, lines FROM purchases WHERE customer = ? LIMIT 10", w.anyArticle())
	_, err := eachRow(query, []any{&total, &lines}, func(int) error {
		if total != totalOf(lines) {
			return wrongAnswer("the purchase %v has the total %d", lines, total)
		}
		return nil
	})
	return err
}
