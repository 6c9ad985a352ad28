// Linear interpolation between lines of FOLDS beats. Output line n lies at (n * STEP - LEAD) /
// DENOMINATOR of the input, or at its nearer end, and is sent times the DENOMINATOR.
// The newest two lines are kept. The next is read while the first output that needs it starts.
module leeboard_interpolate #(
    parameter integer LANES       = 1,
    parameter integer FOLDS       = 2,
    parameter integer IN_LINES    = 2,
    parameter integer OUT_LINES   = 4,
    parameter integer LEAD        = 1,
    parameter integer STEP        = 2,
    parameter integer DENOMINATOR = 4,
    parameter integer IN_BITS     = 4,
    parameter [0:0]   IN_SIGNED   = 1'b0,
    parameter [0:0]   IN_BIPOLAR  = 1'b0,
    parameter integer OUT_BITS    = 6,
    parameter integer QUEUE       = 7,
    parameter         RAM_STYLE   = "auto"
) (
    input  wire                      clk,
    input  wire                      rst,
    input  wire [ LANES*IN_BITS-1:0] in_data,
    input  wire                      in_valid,
    output wire                      in_ready,
    output wire [LANES*OUT_BITS-1:0] out_data,
    output wire                      out_valid,
    input  wire                      out_ready,
    output wire                      busy
);
  localparam integer WIDTH = LANES * IN_BITS;
  localparam integer SHARE_BITS = $clog2(DENOMINATOR + LEAD + 1);
  localparam integer VALUE_BITS = IN_BITS + 2;
  localparam integer SUM_BITS = VALUE_BITS + SHARE_BITS + 1;
  localparam integer WRAP = DENOMINATOR - STEP;

  // How far the output lies before the newest line, in parts of the DENOMINATOR.
  reg  [SHARE_BITS-1:0] behind;
  wire [  SHARE_BITS:0] nearer = {1'b0, behind} - STEP[SHARE_BITS:0];
  reg is_new, is_first;
  wire room, last_fold, last_in, last_out;
  wire step = room && (in_valid || !is_new);
  wire line_ends = step && last_fold;
  wire moves_on = nearer[SHARE_BITS] && !last_in;

  assign in_ready = room && is_new;

  always @(posedge clk)
    if (rst || (line_ends && last_out)) begin
      behind <= LEAD[SHARE_BITS-1:0];
      {is_new, is_first} <= 2'b11;
    end else if (line_ends) begin
      if (moves_on) behind <= behind + WRAP[SHARE_BITS-1:0];
      else behind <= nearer[SHARE_BITS] ? {SHARE_BITS{1'b0}} : nearer[SHARE_BITS-1:0];
      is_new   <= moves_on;
      is_first <= is_first && !moves_on;
    end

  leeboard_counter #(.COUNT(FOLDS)) folds (.clk(clk), .rst(rst), .step(step), .last(last_fold));
  leeboard_counter #(.COUNT(IN_LINES)) lines_in (
      .clk(clk), .rst(rst), .step(line_ends && (moves_on || last_out)), .last(last_in));
  leeboard_counter #(.COUNT(OUT_LINES)) lines_out (
      .clk(clk), .rst(rst), .step(line_ends), .last(last_out));

  reg [4:0] stepping;
  reg [3*SHARE_BITS-1:0] shares;
  reg [WIDTH-1:0] given, early, late;
  reg was_new, was_first;
  wire [WIDTH-1:0] older, newer;
  wire [WIDTH-1:0] next_late = was_new ? given : newer;
  wire [WIDTH-1:0] next_early = was_first ? next_late : was_new ? newer : older;
  wire [LANES*VALUE_BITS-1:0] from, to;
  wire [LANES*OUT_BITS-1:0] result;

  always @(posedge clk) begin
    stepping <= rst ? 5'd0 : {stepping[3:0], step};
    shares <= {shares[2*SHARE_BITS-1:0], behind};
    {given, was_new, was_first} <= {in_data, is_new, is_first};
    if (stepping[0]) {early, late} <= {next_early, next_late};
  end

  genvar p;
  generate
    if (FOLDS == 1) begin : in_registers
      wire unused = &RAM_STYLE;
      assign {older, newer} = {early, late};
    end else begin : in_memory
      (* ram_style = RAM_STYLE, no_rw_check *) reg [2*WIDTH-1:0] lines[0:FOLDS-1];
      reg  [      2*WIDTH-1:0] stored;
      wire [$clog2(FOLDS)-1:0] fold, written;
      // Where a word is not needed again so soon, it goes back from the registers after the memory.
      localparam integer BACK = FOLDS > 2 ? 1 : 0;
      wire unused = &RAM_STYLE;
      assign {older, newer} = stored;
      leeboard_pointer #(.WORDS(FOLDS)) reader (.clk(clk), .rst(rst), .step(step), .address(fold));
      leeboard_delay #(.WIDTH($clog2(FOLDS)), .CYCLES(1 + BACK)) writer (
          .clk(clk), .rst(1'b0), .data(fold), .delayed(written));
      always @(posedge clk) begin
        if (step) stored <= lines[fold];
        if (stepping[BACK]) lines[written] <= BACK > 0 ? {early, late} : {next_early, next_late};
      end
    end

    for (p = 0; p < LANES; p = p + 1) begin : lane
      localparam signed [SHARE_BITS:0] WHOLE = DENOMINATOR[SHARE_BITS:0];
      reg signed [VALUE_BITS-1:0] base, difference;
      reg signed [SUM_BITS-1:0] scaled, product, sum;
      always @(posedge clk) begin
        base       <= from[p*VALUE_BITS+:VALUE_BITS];
        difference <= to[p*VALUE_BITS+:VALUE_BITS] - from[p*VALUE_BITS+:VALUE_BITS];
        scaled     <= base * WHOLE;
        product    <= difference * $signed({1'b0, shares[2*SHARE_BITS+:SHARE_BITS]});
        sum        <= scaled + product;
      end
      leeboard_resize #(.IN_BITS(SUM_BITS), .SIGNED(1'b1), .OUT_BITS(OUT_BITS)) sent (
          .codes(sum), .values(result[p*OUT_BITS+:OUT_BITS]));
    end
  endgenerate

  leeboard_resize #(
      .LANES(2 * LANES), .IN_BITS(IN_BITS), .SIGNED(IN_SIGNED), .BIPOLAR(IN_BIPOLAR),
      .OUT_BITS(VALUE_BITS)
  ) numbers (.codes({early, late}), .values({to, from}));

  leeboard_queue #(.WIDTH(LANES * OUT_BITS), .SLOTS(QUEUE)) queue (
      .clk(clk), .rst(rst), .room(room), .reserve(step), .push(stepping[4]), .result(result),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(busy));
endmodule
