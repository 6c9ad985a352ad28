// LayerNorm or RMSNorm of each row of N = SIMD * BEATS elements, with no weights:
//   (N x - sum) * (2**(START + STEPS) / root) / 2**SHIFT, where
//   root = sqrt((N squares - sum**2) * 4**ROOT_SHIFT + EPSILON), and the sum is 0 unless CENTRED.
module leeboard_normalise #(
    parameter integer SIMD           = 2,
    parameter integer BEATS          = 2,
    parameter integer IN_BITS        = 8,
    parameter [0:0]   IN_SIGNED      = 1'b0,
    parameter [0:0]   CENTRED        = 1'b1,
    parameter [127:0] EPSILON        = 0,
    parameter integer ROOT_SHIFT     = 25,
    parameter integer ROOT_BITS      = 36,
    parameter integer START          = 24,
    parameter integer STEPS          = 37,
    parameter integer SHIFT          = 12,
    parameter integer OUT_BITS       = 27,
    parameter integer PRODUCT_CYCLES = 3,
    parameter integer QUEUE          = 96,
    parameter         RAM_STYLE      = "auto"
) (
    input  wire                     clk,
    input  wire                     rst,
    input  wire [ SIMD*IN_BITS-1:0] in_data,
    input  wire                     in_valid,
    output wire                     in_ready,
    output wire [SIMD*OUT_BITS-1:0] out_data,
    output wire                     out_valid,
    input  wire                     out_ready,
    output wire                     busy
);
  localparam integer N = SIMD * BEATS;
  localparam integer LEVELS = $clog2(SIMD);
  localparam integer X_BITS = IN_SIGNED ? IN_BITS : IN_BITS + 1;
  localparam integer SUM_BITS = X_BITS + $clog2(N) + 1;
  localparam integer SPREAD_BITS = 2 * SUM_BITS;
  localparam integer RADICAND_BITS = 2 * ROOT_BITS;
  // From the end of a row's sums to their use: the spread, the radicand, its root, the reciprocal.
  localparam integer STATISTICS = PRODUCT_CYCLES + 2 + ROOT_BITS + STEPS;

  // A sum of shifted copies, which takes no DSP.
  function [SPREAD_BITS-1:0] times_n(input [SPREAD_BITS-1:0] multiplicand);
    integer position;
    begin
      times_n = 0;
      for (position = 0; position < 31; position = position + 1)
        if (N[position]) times_n = times_n + (multiplicand << position);
    end
  endfunction

  reg [SIMD*IN_BITS-1:0] inputs;
  reg [SPREAD_BITS-1:0] spread;
  reg [RADICAND_BITS-1:0] radicand;
  wire [SIMD*X_BITS-1:0] elements;
  wire [SIMD*IN_BITS-1:0] late_inputs, kept_inputs;
  wire [SIMD*SUM_BITS-1:0] terms;
  wire [SIMD*SPREAD_BITS-1:0] squares, kept_elements;
  wire [SIMD*OUT_BITS-1:0] results;
  wire [SUM_BITS-1:0] row_sum, kept_sum;
  wire [SPREAD_BITS-1:0] square_sum, scaled_squares, squared_sum;
  wire [RADICAND_BITS-1:0] wide_spread;
  wire [ROOT_BITS-1:0] root;
  wire [STEPS-1:0] reciprocal, kept_reciprocal, late_reciprocal;
  wire squared, summed, rooting, rooted, divided, scaling, push, unused_busy;
  wire take = in_valid && in_ready;

  always @(posedge clk) begin
    if (take) inputs <= in_data;
    spread   <= scaled_squares - squared_sum;
    radicand <= (wide_spread << 2 * ROOT_SHIFT) + EPSILON[RADICAND_BITS-1:0];
  end

  leeboard_resize #(.LANES(SIMD), .IN_BITS(IN_BITS), .SIGNED(IN_SIGNED), .OUT_BITS(X_BITS))
      resize_inputs (.codes(inputs), .values(elements));
  leeboard_delay #(.CYCLES(1 + PRODUCT_CYCLES)) squaring (
      .clk(clk), .rst(rst), .data(take), .delayed(squared));
  leeboard_delay #(.WIDTH(SIMD * IN_BITS), .CYCLES(PRODUCT_CYCLES)) beside_squares (
      .clk(clk), .rst(1'b0), .data(inputs), .delayed(late_inputs));
  leeboard_resize #(.LANES(SIMD), .IN_BITS(IN_BITS), .SIGNED(IN_SIGNED), .OUT_BITS(SUM_BITS))
      resize_terms (.codes(late_inputs), .values(terms));
  leeboard_row_total #(.LANES(SIMD), .BEATS(BEATS), .BITS(SPREAD_BITS)) sum_of_squares (
      .clk(clk), .rst(rst), .in_valid(squared), .in_data(squares), .done(summed),
      .total(square_sum));
  leeboard_delay #(.WIDTH(SPREAD_BITS), .CYCLES(PRODUCT_CYCLES)) beside_squared_sum (
      .clk(clk), .rst(1'b0), .data(times_n(square_sum)), .delayed(scaled_squares));

  leeboard_resize #(.IN_BITS(SPREAD_BITS), .OUT_BITS(RADICAND_BITS)) resize_spread (
      .codes(spread), .values(wide_spread));
  leeboard_delay #(.CYCLES(PRODUCT_CYCLES + 2)) spreading (
      .clk(clk), .rst(rst), .data(summed), .delayed(rooting));
  leeboard_recurrence #(
      .ROOT(1'b1), .OPERAND_BITS(RADICAND_BITS), .STEPS(ROOT_BITS), .SPACING(BEATS)
  ) square_root (
      .clk(clk), .rst(rst), .in_valid(rooting), .operand(radicand), .out_valid(rooted),
      .result(root));
  leeboard_recurrence #(
      .OPERAND_BITS(ROOT_BITS), .START(START), .STEPS(STEPS), .SPACING(BEATS)
  ) division (
      .clk(clk), .rst(rst), .in_valid(rooted), .operand(root), .out_valid(divided),
      .result(reciprocal));

  leeboard_row_buffer #(
      .WIDTH(SIMD * IN_BITS), .BEATS(BEATS), .WORDS(BEATS + LEVELS + STATISTICS + 1),
      .STATISTIC_BITS(SUM_BITS + STEPS), .RAM_STYLE(RAM_STYLE)
  ) buffer (
      .clk(clk), .rst(rst), .in_valid(squared), .in_data(late_inputs), .start(divided),
      .in_statistic({row_sum, reciprocal}), .out_valid(scaling), .out_data(kept_inputs),
      .out_statistic({kept_sum, kept_reciprocal}));
  leeboard_resize #(.LANES(SIMD), .IN_BITS(IN_BITS), .SIGNED(IN_SIGNED), .OUT_BITS(SPREAD_BITS))
      resize_kept (.codes(kept_inputs), .values(kept_elements));
  leeboard_delay #(.WIDTH(STEPS)) beside_deviations (
      .clk(clk), .rst(1'b0), .data(kept_reciprocal), .delayed(late_reciprocal));
  leeboard_delay #(.CYCLES(1 + PRODUCT_CYCLES)) dividing (
      .clk(clk), .rst(rst), .data(scaling), .delayed(push));

  genvar l;
  generate
    if (CENTRED) begin : with_mean
      localparam integer ROWS = STATISTICS / BEATS + 1;
      reg [SUM_BITS-1:0] pending[0:ROWS-1];
      wire [(ROWS > 1 ? $clog2(ROWS) : 1)-1:0] oldest, newest;
      wire [SUM_BITS-1:0] new_sum;
      wire unused_done;

      leeboard_row_total #(.LANES(SIMD), .BEATS(BEATS), .BITS(SUM_BITS)) summing (
          .clk(clk), .rst(rst), .in_valid(squared), .in_data(terms), .done(unused_done),
          .total(new_sum));
      leeboard_wide_product #(
          .A_BITS(SUM_BITS), .B_BITS(SUM_BITS), .SUM_BITS(SPREAD_BITS), .CYCLES(PRODUCT_CYCLES)
      ) square (.clk(clk), .a(new_sum), .b(new_sum), .c(2'b0), .sum(squared_sum));
      leeboard_pointer #(.WORDS(ROWS)) sums_in (
          .clk(clk), .rst(rst), .step(summed), .address(newest));
      leeboard_pointer #(.WORDS(ROWS)) sums_out (
          .clk(clk), .rst(rst), .step(divided), .address(oldest));

      assign row_sum = pending[oldest];
      always @(posedge clk) if (summed) pending[newest] <= new_sum;
    end else begin : without_mean
      wire unused = &terms;
      assign {row_sum, squared_sum} = 0;
    end

    for (l = 0; l < SIMD; l = l + 1) begin : lane
      reg [SUM_BITS-1:0] deviation;
      wire [X_BITS-1:0] element = elements[l*X_BITS+:X_BITS];
      wire [SPREAD_BITS-1:0] multiple = times_n(kept_elements[l*SPREAD_BITS+:SPREAD_BITS]);
      wire unused = &multiple;

      leeboard_wide_product #(
          .A_BITS(X_BITS), .B_BITS(X_BITS), .SUM_BITS(SPREAD_BITS), .CYCLES(PRODUCT_CYCLES)
      ) square (
          .clk(clk), .a(element), .b(element), .c(2'b0), .sum(squares[l*SPREAD_BITS+:SPREAD_BITS]));

      always @(posedge clk) deviation <= multiple[SUM_BITS-1:0] - kept_sum;

      leeboard_rounded_product #(
          .A_BITS(SUM_BITS), .A_SIGNED(1'b1), .B_BITS(STEPS), .SHIFT(SHIFT), .OUT_BITS(OUT_BITS),
          .CYCLES(PRODUCT_CYCLES)
      ) scale (
          .clk(clk), .a(deviation), .b(late_reciprocal), .rounded(results[l*OUT_BITS+:OUT_BITS]));
    end
  endgenerate

  leeboard_queue #(.WIDTH(SIMD * OUT_BITS), .SLOTS(QUEUE)) queue (
      .clk(clk), .rst(rst), .room(in_ready), .reserve(take), .push(push), .result(results),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(unused_busy));

  // A row that is not yet whole waits for its input, and is not at work.
  leeboard_row_work #(.BEATS(BEATS), .ROWS(QUEUE / BEATS + 1)) work (
      .clk(clk), .rst(rst), .take(take), .push(push), .busy(busy));
endmodule
