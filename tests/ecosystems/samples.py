"""One small program in each language, with most of what the language modules have to tell apart."""

SAMPLES = {
    "shop.py": '''"""A shop."""
import logging
from typing import Protocol, overload

__all__ = ["Cart"]
__version__ = "1.0"
RATES = {"é": 2, "b": 3.5}
log = logging.getLogger("shop")


class Priced(Protocol):
    def price(self) -> int: ...


class Cart:
    limit: int

    @property
    def size(self): return len(self.items)

    @size.setter
    def size(self, value):
        del self.items[value:]

    def total(self, fee: int = 1) -> int:
        """Add it up."""
        log.debug("adding %d", fee + 1)
        if fee < 0:
            raise ValueError("é is negative")

        def price(item):
            return RATES["é"] * item

        self.items.sort()
        return sum(map(lambda item: price(item), self.items)) + fee


@overload
def name(x: int) -> str: ...
def name(x):
    return f"é{x}" if x and x != 3 else None
''',
    "shop.js": """"use strict";
const fs = require("fs");
const RATES = { é: 2, b: 3.5 };
const twice = (x) => x * 2;
exports.name = function (x) { return "é" + x; };
function Cart() {}
Cart.prototype.total = function (fee) {
  console.log("adding", fee + 1);
  if (fee < 0) throw new Error("é is negative");
  this.items.forEach((item) => {
    fee += item;
  });
  return fee;
};
class Till { open() { return true; } close = () => /a+/g.test(this.name); }
module.exports.tools = { half(x) { return x / 2; }, third: (x) => x / 3 };
export default function () { return <b title="é">hello</b>; }
""",
    "shop.ts": """import { a } from "./a";
export interface Priced { price(): 1 }
export type Size = "s" | "m";
export function name(x: number): string;
export function name(x: any): string {
  return ("é" + x) as string;
}
export abstract class Cart<T> {
  private limit?: number;
  abstract price(): number;
  total(fee: number = 1): number {
    if (fee < 0) throw new Error("negative");
    return this.limit! + fee;
  }
}
namespace Tools { export const half = (x: number) => x / 2; }
""",
    "shop.go": """package shop

import (
	"errors"
	"log"
	"strconv"
)

type Cart[T any] struct{ items []int }

var Rates = map[string]int{"é": 2}
var twice = func(x int) int { return x * 2 }

func (c *Cart[T]) Total(fee int) (int, error) {
	log.Printf("adding %d", fee+1)
	if fee < 0 {
		return 0, errors.New("é is negative")
	}
	for _, item := range c.items {
		fee += item
	}
	return fee, nil
}

func Name(a, b string) string { return a + b }

func Small(n int) bool { return n == 1 || n == 2 }

func Parse(s string) (int, error) { return strconv.Atoi(s) }

func Sizes(n int) []int {
	sizes := make([]int, 0, n+8)
	sizes = append(sizes, n)
	return sizes
}
""",
    "shop.rs": r"""use std::fmt;

const SLASH: &str = r"\";

#[derive(Debug)]
pub struct Cart(Vec<u32>);

impl Cart {
    /// Adds it up.
    ///
    /// ```
    /// assert_eq!(1, 1);
    /// ```
    pub fn total(&self, mut fee: u32) -> Result<u32, String> {
        debug_assert!(fee < 100);
        if fee > 9 {
            return Err("é is too much".to_string());
        }
        for item in &self.0 {
            fee += item;
        }
        Ok(fee)
    }
}

impl fmt::Display for Cart {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result { write!(f, "é{}", SLASH) }
}

pub fn name(x: Option<u8>) -> Option<String> {
    match x {
        Some(n) if n != 3 => Some(format!("{n}")),
        Some(_) => unreachable!("three"),
        None => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn adds() {
        assert_eq!(super::Cart(vec![1]).total(2), Ok(3));
    }
}
""",
}
