package flow

// A Budget bounds what model calls may use. A zero field is no bound. The same type counts what
// has been used.
type Budget struct {
	Tokens int     `json:"tokens,omitzero"`
	USD    float64 `json:"usd,omitzero"`
}

// Plus returns the sum of two amounts.
func (b Budget) Plus(other Budget) Budget {
	return Budget{Tokens: b.Tokens + other.Tokens, USD: b.USD + other.USD}
}

// Minus returns the difference of two amounts, which may be below zero.
func (b Budget) Minus(other Budget) Budget {
	return Budget{Tokens: b.Tokens - other.Tokens, USD: b.USD - other.USD}
}

// Beyond returns how much b is more than other, and zero where it is not.
func (b Budget) Beyond(other Budget) Budget {
	return Budget{Tokens: max(0, b.Tokens-other.Tokens), USD: max(0, b.USD-other.USD)}
}

// Covers reports whether b is at least other, in tokens and in USD.
func (b Budget) Covers(other Budget) bool { return other.Beyond(b) == Budget{} }

// Counted returns the part of an amount that the bound b is about.
func (b Budget) Counted(amount Budget) (counted Budget) {
	if b.Tokens > 0 {
		counted.Tokens = amount.Tokens
	}
	if b.USD > 0 {
		counted.USD = amount.USD
	}
	return counted
}

// Exhausted reports whether an amount has reached the bound b.
func (b Budget) Exhausted(used Budget) bool {
	return b.Tokens > 0 && used.Tokens >= b.Tokens || b.USD > 0 && used.USD >= b.USD
}

// Tighter returns the bound that keeps both.
func (b Budget) Tighter(other Budget) Budget {
	return Budget{Tokens: tighter(b.Tokens, other.Tokens), USD: tighter(b.USD, other.USD)}
}

func tighter[T int | float64](a, b T) T {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// Share returns one of n equal parts of what is left once spent is taken off. It reports false if
// that is nothing.
func (b Budget) Share(spent Budget, n int) (share Budget, ok bool) {
	if b.Tokens > 0 {
		share.Tokens = (b.Tokens - spent.Tokens) / n
	}
	if b.USD > 0 {
		share.USD = (b.USD - spent.USD) / float64(n)
	}
	return share, (b.Tokens == 0 || share.Tokens > 0) && (b.USD == 0 || share.USD > 0)
}

// A BudgetRequest is a budget as a caller asks for it. Zero is refused, and not taken for no bound.
type BudgetRequest struct {
	Tokens *int     `json:"tokens,omitzero"`
	USD    *float64 `json:"usd,omitzero"`
}

func (b *BudgetRequest) validate() error {
	if b != nil && (b.Tokens != nil && *b.Tokens < 1 || b.USD != nil && *b.USD <= 0) {
		return Errorf(CodeInvalidRequest, "budget.tokens and budget.usd must be above zero")
	}
	return nil
}
