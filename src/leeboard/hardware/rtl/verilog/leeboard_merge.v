// The K largest entries of two lists, largest first, as both lists are. An entry's key is its top
// KEY_BITS, of which the highest says that it is there at all. Among equals, `first` comes first.
module leeboard_merge #(
    parameter integer FIRST    = 1,
    parameter integer SECOND   = 1,
    parameter integer K        = 1,  // at most FIRST + SECOND, and at least either
    parameter integer BITS     = 8,
    parameter integer KEY_BITS = 4
) (
    input  wire [ FIRST*BITS-1:0] first,
    input  wire [SECOND*BITS-1:0] second,  // all are there
    output wire [     K*BITS-1:0] merged
);
  localparam integer KEY = BITS - KEY_BITS;

  genvar k, j;
  generate
    for (k = 0; k < K; k = k + 1) begin : place
      // If j entries of `second` come before it, and so k - j of `first`, it is the next of either.
      localparam integer FEWEST = k > FIRST ? k - FIRST : 0;
      localparam integer MOST = k < SECOND ? k : SECOND;

      for (j = FEWEST; j <= MOST; j = j + 1) begin : way
        wire [BITS-1:0] one = first[(k-j)%FIRST*BITS+:BITS], other = second[j%SECOND*BITS+:BITS];
        wire takes_other = j < SECOND && (k - j == FIRST || !one[BITS-1]
            || one[KEY+:KEY_BITS-1] < other[KEY+:KEY_BITS-1]);
        wire [BITS-1:0] next = takes_other ? other : one;
        wire [BITS-1:0] chosen;

        if (j == FEWEST) begin : fewest
          assign chosen = next;
        end else begin : more
          // Whether j or more do: if the last of them is ahead of the next of `first`.
          assign chosen = place[k-1].way[j-1].takes_other ? next : way[j-1].chosen;
        end
      end
      assign merged[k*BITS+:BITS] = way[MOST].chosen;
    end
  endgenerate
endmodule
