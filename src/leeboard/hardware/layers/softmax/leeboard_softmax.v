// The softmax of each row of BEATS beats, times 2**(OUT_BITS - 1). A row is gone through three
// times: for its greatest element, for the powers and their sum, and to divide them by it.
//
// A power is the product of a word of <POWERS>_<digit>.mem for each digit of the element's distance
// below the greatest. It is 0 for a longer distance, and where MASK has a 1.
module leeboard_softmax #(
    parameter integer SIMD            = 2,
    parameter integer BEATS           = 2,
    parameter integer IN_BITS         = 8,
    parameter [0:0]   IN_SIGNED       = 1'b0,
    parameter integer DISTANCE_BITS   = 8,
    parameter integer DIGITS          = 1,
    parameter integer DIGIT_BITS      = 8,
    parameter integer RECIPROCAL_BITS = 27,
    parameter integer OUT_BITS        = 32,
    parameter integer MASK_BEATS      = 0,  // beats until it repeats; 0: none
    parameter integer PRODUCT_CYCLES  = 3,
    parameter integer QUEUE           = 64,
    parameter         RAM_STYLE       = "auto",
    parameter         POWERS          = "",
    parameter         MASK            = ""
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
  localparam integer LEVELS = $clog2(SIMD);
  // An element's key has its order, and a top bit that is 0 if it is masked.
  localparam integer KEY_BITS = IN_BITS + 1;
  localparam integer WIDE_BITS = IN_BITS + DIGITS * DIGIT_BITS;
  localparam integer SUM_BITS = OUT_BITS + $clog2(SIMD * BEATS);
  localparam [79:0] NUMERALS = "9876543210";

  reg [SIMD*IN_BITS-1:0] codes;
  reg [SIMD*KEY_BITS-1:0] keys;
  wire [SIMD-1:0] masked;
  wire [SIMD*KEY_BITS-1:0] kept_keys;
  wire [KEY_BITS-1:0] greatest, kept_greatest;
  wire [SIMD*OUT_BITS-1:0] powers, kept_powers, results;
  wire [SIMD*SUM_BITS-1:0] terms;
  wire [SUM_BITS-1:0] row_sum;
  wire [RECIPROCAL_BITS:0] reciprocal, kept_reciprocal;
  wire keyed, compared, measuring, raised, summed, divided, scaling, push, unused_busy;
  wire take = in_valid && in_ready;

  always @(posedge clk) if (take) codes <= in_data;

  leeboard_delay #(.CYCLES(2)) keying (.clk(clk), .rst(rst), .data(take), .delayed(keyed));
  leeboard_row_total #(.LANES(SIMD), .BEATS(BEATS), .BITS(KEY_BITS), .MAXIMUM(1'b1)) maximum (
      .clk(clk), .rst(rst), .in_valid(keyed), .in_data(keys), .done(compared), .total(greatest));
  leeboard_row_buffer #(
      .WIDTH(SIMD * KEY_BITS), .BEATS(BEATS), .WORDS(BEATS + LEVELS + 1),
      .STATISTIC_BITS(KEY_BITS), .RAM_STYLE(RAM_STYLE)
  ) key_buffer (
      .clk(clk), .rst(rst), .in_valid(keyed), .in_data(keys), .start(compared),
      .in_statistic(greatest), .out_valid(measuring), .out_data(kept_keys),
      .out_statistic(kept_greatest));

  leeboard_delay #(.CYCLES(3 + PRODUCT_CYCLES * (DIGITS - 1))) raising (
      .clk(clk), .rst(rst), .data(measuring), .delayed(raised));
  leeboard_resize #(.LANES(SIMD), .IN_BITS(OUT_BITS), .OUT_BITS(SUM_BITS)) widen (
      .codes(powers), .values(terms));
  leeboard_row_total #(.LANES(SIMD), .BEATS(BEATS), .BITS(SUM_BITS)) summing (
      .clk(clk), .rst(rst), .in_valid(raised), .in_data(terms), .done(summed), .total(row_sum));
  leeboard_recurrence #(
      .OPERAND_BITS(SUM_BITS), .START(OUT_BITS - 2), .STEPS(RECIPROCAL_BITS + 1), .SPACING(BEATS)
  ) division (
      .clk(clk), .rst(rst), .in_valid(summed), .operand(row_sum), .out_valid(divided),
      .result(reciprocal));
  leeboard_row_buffer #(
      .WIDTH(SIMD * OUT_BITS), .BEATS(BEATS), .WORDS(BEATS + LEVELS + RECIPROCAL_BITS + 2),
      .STATISTIC_BITS(RECIPROCAL_BITS + 1), .RAM_STYLE(RAM_STYLE)
  ) power_buffer (
      .clk(clk), .rst(rst), .in_valid(raised), .in_data(powers), .start(divided),
      .in_statistic(reciprocal), .out_valid(scaling), .out_data(kept_powers),
      .out_statistic(kept_reciprocal));
  leeboard_delay #(.CYCLES(PRODUCT_CYCLES)) dividing (
      .clk(clk), .rst(rst), .data(scaling), .delayed(push));

  genvar l, k;
  generate
    if (MASK_BEATS > 0) begin : with_mask
      leeboard_cyclic_rom #(.WIDTH(SIMD), .WORDS(MASK_BEATS), .FILE(MASK)) mask (
          .clk(clk), .rst(rst), .read(take), .data(masked));
    end else begin : without_mask
      wire unused = &MASK;
      assign masked = 0;
    end

    for (l = 0; l < SIMD; l = l + 1) begin : lane
      reg [KEY_BITS-1:0] gap;
      reg shown, counts;
      wire [IN_BITS-1:0] order;
      wire [KEY_BITS-1:0] kept = kept_keys[l*KEY_BITS+:KEY_BITS];
      wire [WIDE_BITS:0] distance = {{DIGITS * DIGIT_BITS{1'b0}}, gap};

      leeboard_order_key #(.BITS(IN_BITS), .SIGNED(IN_SIGNED)) ordering (
          .code(codes[l*IN_BITS+:IN_BITS]), .key(order));

      always @(posedge clk) begin
        keys[l*KEY_BITS+:KEY_BITS] <= masked[l] ? 0 : {1'b1, order};
        gap <= kept_greatest - kept;
        shown <= kept[IN_BITS];
        counts <= shown && distance[WIDE_BITS:DISTANCE_BITS] == 0;
      end

      for (k = 0; k < DIGITS; k = k + 1) begin : place
        localparam FILE = {POWERS, "_", NUMERALS[k*8+:8], ".mem"};
        reg [OUT_BITS-1:0] factor;
        wire [DIGIT_BITS-1:0] entry;
        wire [OUT_BITS-1:0] stored, so_far;

        leeboard_delay #(.WIDTH(DIGIT_BITS), .CYCLES(k > 0 ? PRODUCT_CYCLES * (k - 1) : 0)) waiting (
            .clk(clk), .rst(1'b0), .data(distance[k*DIGIT_BITS+:DIGIT_BITS]), .delayed(entry));
        leeboard_rom #(
            .WIDTH(OUT_BITS), .WORDS(1 << DIGIT_BITS), .FILE(POWERS != 0 ? FILE : 0)
        ) exponentials (.clk(clk), .read(1'b1), .address(entry), .data(stored));

        always @(posedge clk) factor <= k > 0 || counts ? stored : 0;

        if (k == 0) begin : lowest
          assign so_far = factor;
        end else begin : higher
          leeboard_rounded_product #(
              .A_BITS(OUT_BITS), .B_BITS(OUT_BITS), .SHIFT(OUT_BITS - 1), .OUT_BITS(OUT_BITS),
              .CYCLES(PRODUCT_CYCLES)
          ) raise (.clk(clk), .a(place[k-1].so_far), .b(factor), .rounded(so_far));
        end
      end
      assign powers[l*OUT_BITS+:OUT_BITS] = place[DIGITS-1].so_far;

      leeboard_rounded_product #(
          .A_BITS(OUT_BITS), .B_BITS(RECIPROCAL_BITS + 1), .SHIFT(RECIPROCAL_BITS),
          .OUT_BITS(OUT_BITS), .CYCLES(PRODUCT_CYCLES)
      ) scale (
          .clk(clk), .a(kept_powers[l*OUT_BITS+:OUT_BITS]), .b(kept_reciprocal),
          .rounded(results[l*OUT_BITS+:OUT_BITS]));
    end
  endgenerate

  leeboard_queue #(.WIDTH(SIMD * OUT_BITS), .SLOTS(QUEUE)) queue (
      .clk(clk), .rst(rst), .room(in_ready), .reserve(take), .push(push), .result(results),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(unused_busy));

  // A row that is not yet whole waits for its input, and is not at work.
  leeboard_row_work #(.BEATS(BEATS), .ROWS(QUEUE / BEATS + 1)) work (
      .clk(clk), .rst(rst), .take(take), .push(push), .busy(busy));
endmodule
