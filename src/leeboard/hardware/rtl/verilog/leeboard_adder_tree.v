// The sum of TERMS terms, CYCLES cycles later. The registers are spread evenly over the levels.
//
// With CARRIES, each term has a bit that is added to it. Every adder takes one of them as its carry
// in, and the one that is left over is sent beside the sum.
module leeboard_adder_tree #(
    parameter integer TERMS    = 4,
    parameter integer BITS     = 8,
    parameter [0:0]   SIGNED   = 1'b0,
    parameter [0:0]   CARRIES  = 1'b0,
    parameter integer CYCLES   = 1,
    parameter integer SUM_BITS = 10  // it is extended or cut to these
) (
    input  wire                  clk,
    input  wire [TERMS*BITS-1:0] terms,
    input  wire [     TERMS-1:0] carries,
    output wire [  SUM_BITS-1:0] sum,
    output wire                  carry
);
  // Terms of a bit or two are summed in fours at first, which takes no carry chain.
  localparam integer FIRST = BITS <= 2 && TERMS > 2 && CYCLES > 0 && !CARRIES ? 2 : 0;
  localparam integer LAST = $clog2(TERMS);
  localparam integer LEVELS = LAST - FIRST;
  localparam integer LEFT = CYCLES - FIRST / 2;
  localparam integer SPREAD = LEFT < LEVELS ? LEFT : LEVELS;

  function integer nodes_at(input integer depth);
    nodes_at = ((TERMS - 1) >> depth) + 1;
  endfunction

  wire [BITS+LAST-1:0] whole;

  genvar d, n;
  generate
    for (d = FIRST; d <= LAST; d = d + 1) begin : level
      localparam integer WIDTH = BITS + d;

      if (d == FIRST) begin : given
        wire [nodes_at(d)*WIDTH-1:0] leaves;
        if (d == 0) begin : plain
          assign leaves = terms;
        end else begin : in_fours
          wire unused = &carries;
          leeboard_add_fours #(.TERMS(TERMS), .BITS(BITS), .SIGNED(SIGNED)) add (
              .clk(clk), .enable(1'b1), .terms(terms), .sums(leaves));
        end
      end

      for (n = 0; n < nodes_at(d); n = n + 1) begin : node
        wire [WIDTH-1:0] part;
        wire pending;

        if (d == FIRST) begin : leaf
          assign part = level[d].given.leaves[n*WIDTH+:WIDTH];
          assign pending = CARRIES && carries[n];
        end else begin : inner
          localparam integer OTHER = 2 * n + 1 < nodes_at(d - 1) ? 2 * n + 1 : 2 * n;
          wire [WIDTH-2:0] one = level[d-1].node[2*n].part, other = level[d-1].node[OTHER].part;
          wire [WIDTH-1:0] a = {SIGNED && one[WIDTH-2], one}, b = {SIGNED && other[WIDTH-2], other};
          wire carry_in = level[d-1].node[2*n].pending, passed_on = level[d-1].node[OTHER].pending;
          wire [WIDTH-1:0] both;

          if (OTHER == 2 * n) begin : alone
            wire unused = &{b, carry_in};
            assign both = a;
          end else if (CARRIES) begin : carried
            wire unused;
            assign {both, unused} = {a, carry_in} + {b, carry_in};
          end else begin : paired
            wire unused = carry_in;
            assign both = a + b;
          end

          if ((d - FIRST) * SPREAD % LEVELS < SPREAD) begin : registered
            reg [WIDTH-1:0] held;
            reg held_carry;
            assign {part, pending} = {held, CARRIES && held_carry};
            always @(posedge clk) begin
              held <= both;
              held_carry <= passed_on;
            end
          end else begin : direct
            assign {part, pending} = {both, passed_on};
          end
        end
      end
    end
  endgenerate

  leeboard_delay #(.WIDTH(BITS + LAST + 1), .CYCLES(LEFT - SPREAD)) late (
      .clk(clk), .rst(1'b0), .data({level[LAST].node[0].part, level[LAST].node[0].pending}),
      .delayed({whole, carry}));
  leeboard_resize #(.IN_BITS(BITS + LAST), .SIGNED(SIGNED), .OUT_BITS(SUM_BITS)) resize (
      .codes(whole), .values(sum));
endmodule
