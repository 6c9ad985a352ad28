// Holds exactly DEPTH beats. When it is empty a beat passes straight through, so even one slot
// keeps the full rate. `in_ready` depends on registers alone, except at DEPTH 0, which is a wire.
module leeboard_fifo #(
    parameter integer WIDTH     = 8,
    parameter integer DEPTH     = 2,
    parameter [0:0]   CLOCKED   = DEPTH > 64,  // read the memory with a clock, as block RAM needs
    parameter         RAM_STYLE = "auto"
) (
    input  wire             clk,
    input  wire             rst,
    input  wire [WIDTH-1:0] in_data,
    input  wire             in_valid,
    output wire             in_ready,
    output wire [WIDTH-1:0] out_data,
    output wire             out_valid,
    input  wire             out_ready,
    output wire             busy
);
  wire unused = &{clk, rst, CLOCKED, RAM_STYLE};
  assign busy = 1'b0;

  generate
    if (DEPTH == 0) begin : through
      assign {out_data, out_valid, in_ready} = {in_data, in_valid, out_ready};
    end else begin : buffered
      localparam integer COUNT_BITS = $clog2(DEPTH + 2);
      localparam integer ADDRESS_BITS = DEPTH > 1 ? $clog2(DEPTH) : 1;
      localparam integer ONE = 1, TWO = 2, NEARLY = DEPTH - 1;

      (* ram_style = RAM_STYLE, no_rw_check *) reg [WIDTH-1:0] slots[0:DEPTH-1];
      reg [COUNT_BITS-1:0] count;
      reg empty, full;
      wire [ADDRESS_BITS-1:0] head, tail;
      wire [WIDTH-1:0] oldest;
      wire single = count == ONE[COUNT_BITS-1:0];
      wire push = in_valid && in_ready;
      wire pop = out_valid && out_ready;

      assign in_ready  = !full;
      assign out_valid = in_valid || !empty;
      assign out_data  = empty ? in_data : oldest;

      always @(posedge clk)
        if (rst) {count, empty, full} <= {{COUNT_BITS{1'b0}}, 2'b10};
        else if (push != pop) begin
          count <= pop ? count - 1'b1 : count + 1'b1;
          empty <= pop && single;
          full  <= push && count == NEARLY[COUNT_BITS-1:0];
        end

      always @(posedge clk) if (push) slots[tail] <= in_data;

      leeboard_pointer #(.WORDS(DEPTH)) reader (.clk(clk), .rst(rst), .step(pop), .address(head));

      if (!CLOCKED) begin : shallow
        wire unused_two = &TWO;
        leeboard_pointer #(.WORDS(DEPTH)) writer (.clk(clk), .rst(rst), .step(push), .address(tail));
        assign oldest = slots[head];
      end else begin : deep
        // The oldest beat is in a register, since block RAM is slow. The next is read ahead, or goes
        // around the memory if it has only just come. So `head` is the place of the third.
        localparam integer START = (2 * DEPTH - 2) % DEPTH;
        reg [ADDRESS_BITS-1:0] place;
        reg [WIDTH-1:0] first, stored, newest;
        reg bypass;
        wire becomes_second = pop ? count == TWO[COUNT_BITS-1:0] : single;
        assign {tail, oldest} = {place, first};
        always @(posedge clk) begin
          if (rst) place <= START[ADDRESS_BITS-1:0];
          else if (push) place <= place == NEARLY[ADDRESS_BITS-1:0] ? 0 : place + 1'b1;
          if (empty || pop) first <= empty || single ? in_data : bypass ? newest : stored;
          if (pop) stored <= slots[head];
          if (pop || single) {newest, bypass} <= {in_data, becomes_second};
        end
      end
    end
  endgenerate
endmodule
