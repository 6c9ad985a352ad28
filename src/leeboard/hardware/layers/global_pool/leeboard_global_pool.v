// Sums each channel over PIXELS pixels of FOLDS beats. The sums leave as the last pixel comes.
// If MAXIMUM, it keeps the largest instead.
module leeboard_global_pool #(
    parameter integer PE         = 2,
    parameter integer FOLDS      = 2,
    parameter integer PIXELS     = 4,
    parameter integer IN_BITS    = 4,
    parameter [0:0]   IN_SIGNED  = 1'b0,
    parameter [0:0]   IN_BIPOLAR = 1'b0,
    parameter integer OUT_BITS   = 6,
    parameter integer QUEUE      = 3,
    parameter [0:0]   MAXIMUM    = 1'b0
) (
    input  wire                   clk,
    input  wire                   rst,
    input  wire [ PE*IN_BITS-1:0] in_data,
    input  wire                   in_valid,
    output wire                   in_ready,
    output wire [PE*OUT_BITS-1:0] out_data,
    output wire                   out_valid,
    input  wire                   out_ready,
    output wire                   busy
);
  reg [PE*IN_BITS-1:0] codes;
  reg first_pixel, adding, restart, push;
  wire [PE*OUT_BITS-1:0] values, sums;
  reg [PE*OUT_BITS-1:0] so_far;
  wire room, last_fold, last_pixel;
  wire take = in_valid && in_ready;

  assign in_ready = room || !last_pixel;

  always @(posedge clk) begin
    adding  <= !rst && take;
    push    <= !rst && take && last_pixel;
    restart <= first_pixel;
    if (take) codes <= in_data;
    if (rst) first_pixel <= 1'b1;
    else if (take && last_fold) first_pixel <= last_pixel;
  end

  leeboard_resize #(
      .LANES(PE), .IN_BITS(IN_BITS), .SIGNED(IN_SIGNED), .BIPOLAR(IN_BIPOLAR), .OUT_BITS(OUT_BITS)
  ) resize (.codes(codes), .values(values));

  genvar p;
  generate
    for (p = 0; p < PE * OUT_BITS; p = p + OUT_BITS) begin : lane
      wire [OUT_BITS-1:0] old = so_far[p+:OUT_BITS], given = values[p+:OUT_BITS];
      wire is_larger = IN_SIGNED ? $signed(given) > $signed(old) : given > old;
      assign sums[p+:OUT_BITS] =
          !MAXIMUM ? (restart ? 0 : old) + given : restart || is_larger ? given : old;
    end

    if (FOLDS == 1) begin : in_register
      always @(posedge clk) if (adding) so_far <= sums;
    end else begin : in_memory
      // A total is read as its beat comes, a cycle before it is needed.
      (* ram_style = "distributed", no_rw_check *) reg [PE*OUT_BITS-1:0] totals[0:FOLDS-1];
      reg  [$clog2(FOLDS)-1:0] written;
      wire [$clog2(FOLDS)-1:0] fold;
      leeboard_pointer #(.WORDS(FOLDS)) pointer (.clk(clk), .rst(rst), .step(take), .address(fold));
      always @(posedge clk) begin
        written <= fold;
        so_far  <= totals[fold];
        if (adding) totals[written] <= sums;
      end
    end
  endgenerate

  leeboard_counter #(.COUNT(FOLDS)) folds (.clk(clk), .rst(rst), .step(take), .last(last_fold));
  leeboard_counter #(.COUNT(PIXELS)) pixels (
      .clk(clk), .rst(rst), .step(take && last_fold), .last(last_pixel));
  leeboard_queue #(.WIDTH(PE * OUT_BITS), .SLOTS(QUEUE)) queue (
      .clk(clk), .rst(rst), .room(room), .reserve(take && last_pixel), .push(push), .result(sums),
      .out_data(out_data), .out_valid(out_valid), .out_ready(out_ready), .busy(busy));
endmodule
