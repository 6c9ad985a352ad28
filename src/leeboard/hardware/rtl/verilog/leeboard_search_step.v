// One step of a binary search among constant thresholds, with no register.
//
// `state` is the LEVEL bits that have been found, above an order key. They pick one of THRESHOLDS,
// each a bit wider than the key. `next` has one more of them, above KEPT bits of the key.
module leeboard_search_step #(
    parameter integer                         KEY_BITS   = 4,
    parameter integer                         LEVEL      = 0,
    parameter integer                         KEPT       = 0,  // KEY_BITS, or 0 in the last step
    parameter [((KEY_BITS + 1) << LEVEL)-1:0] THRESHOLDS = 1
) (
    input  wire [LEVEL+KEY_BITS-1:0] state,
    output wire [      LEVEL+KEPT:0] next
);
  wire [KEY_BITS-1:0] key = state[KEY_BITS-1:0];
  wire [KEY_BITS:0] threshold;
  // As a difference, since a comparison with a threshold of 0 is a lint warning.
  wire [KEY_BITS+1:0] margin = {2'b0, key} - {1'b0, threshold};
  wire unused = &margin;

  assign next[KEPT] = !margin[KEY_BITS+1];

  genvar n;
  generate
    if (LEVEL == 0) begin : root
      assign threshold = THRESHOLDS;
    end else begin : branch
      wire [KEY_BITS:0] thresholds[0:(1<<LEVEL)-1];
      for (n = 0; n < 1 << LEVEL; n = n + 1) begin : entry
        assign thresholds[n] = THRESHOLDS[n*(KEY_BITS+1)+:KEY_BITS+1];
      end
      assign threshold = thresholds[state[KEY_BITS+:LEVEL]];
      assign next[KEPT+1+:LEVEL] = state[KEY_BITS+:LEVEL];
    end
    if (KEPT > 0) begin : onward
      assign next[KEPT-1:0] = key;
    end
  endgenerate
endmodule
